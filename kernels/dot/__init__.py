"""result = x · y."""
