"""The pictures of games: pygame surfaces, pyglet and moderngl textures, and the window. None of them is imported
before the application has done so."""
