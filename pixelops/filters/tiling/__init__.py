"""Runs models on pictures of any size: whole, in tiles, or reduced."""
