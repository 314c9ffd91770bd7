"""Run ONNX models on OpenGL fragment shaders."""
