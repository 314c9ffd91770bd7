"""Sessions: a model, the device that runs it, and the plans that are replayed."""
