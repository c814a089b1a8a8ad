"""The child process: the only place where a kernel file is imported or a kernel runs."""
