"""x *= alpha."""
