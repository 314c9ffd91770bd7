"""Reads and checks ONNX models, and turns them into graphs of operator calls."""
