"""Exchanges x and y."""
