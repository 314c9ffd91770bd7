"""The com.microsoft operators that onnxruntime writes."""
