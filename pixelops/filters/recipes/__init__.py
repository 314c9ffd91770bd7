"""Which model a name stands for, and what its inputs and outputs mean."""
