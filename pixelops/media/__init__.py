"""Picture and video files, and their metadata. Knows nothing of models."""
