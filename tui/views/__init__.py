"""One module per view, with the task that feeds it."""
