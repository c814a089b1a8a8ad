"""What is run: the declaration API, the shared SIMD layer, and one folder per built-in problem."""
