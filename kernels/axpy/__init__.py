"""y += alpha · x."""
