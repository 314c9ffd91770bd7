"""pixelops's stand-in for onnxruntime. Its names are in pixelops.runtime.stand_in.modules."""

import importlib
import importlib.util
import os
import sys
import warnings

if importlib.util.find_spec("pixelops"):
    from pixelops.runtime.stand_in.modules import fill

    fill(sys.modules[__name__])
else:  # a child process in another Python environment inherits the path too
    warnings.warn(f"{sys.executable} has no pixelops, so it uses its own onnxruntime.", stacklevel=2)
    site = os.path.dirname(os.path.dirname(__file__))
    sys.path[:] = [folder for folder in sys.path if folder != site]
    del sys.modules[__name__]
    importlib.import_module(__name__)
