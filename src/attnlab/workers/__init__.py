"""Calling a function in a fresh process that has exactly the given plugins, and saying why that process died."""
