"""The primitives in NumPy."""
