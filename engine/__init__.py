"""What is measured and what it means. Never prints, exits or imports Textual."""
