"""Video files, through FFmpeg's libraries. Importing a module here needs the `video` extra."""
