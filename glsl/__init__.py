"""The shaders, read as package data."""
