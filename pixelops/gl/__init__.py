"""OpenGL itself: contexts, limits, programs and textures. Nothing here knows about tensors."""
