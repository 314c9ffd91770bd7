"""Plans, and what it takes to run them on a context."""
