"""Packages built on onnxruntime, unedited, on pixelops and on onnxruntime."""
