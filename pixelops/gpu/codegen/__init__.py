"""From nodes to GLSL."""
