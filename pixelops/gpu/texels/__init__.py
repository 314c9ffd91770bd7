"""Where elements lie in textures, and the text that finds them."""
