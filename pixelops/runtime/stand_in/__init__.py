"""All that poses as onnxruntime. `site/` is what `install` puts on the import path."""
