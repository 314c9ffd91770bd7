"""The work that has been recorded and not yet drawn."""
