"""Every error that a user can cause."""


class PixelOpsError(Exception):
    """Names the file or node, the cause and the remedy."""


class InputError(PixelOpsError, ValueError):
    """An argument or a feed has the wrong name, type, shape or value."""


class ModelError(PixelOpsError):
    """A model is missing or broken, or asks for something that pixelops cannot honour."""


class PictureError(PixelOpsError):
    """A picture cannot be read or written."""


class DeviceError(PixelOpsError):
    """OpenGL is missing or closed, or it refused the work."""


class DeviceMemoryError(DeviceError):
    """The work is too large for the GPU's memory or its textures. A smaller input may fit."""


class FallbackError(PixelOpsError):
    """A strict session would have computed on the CPU."""
