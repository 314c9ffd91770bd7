"""TF.js as a yardstick: its draws are recorded in a browser, and replayed through EGL."""
