"""GPUPixelOps: the primitives as draws."""
