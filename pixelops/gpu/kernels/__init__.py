"""The kernels that compute a block of results at once: convolution and matrix products."""
