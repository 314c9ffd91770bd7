"""Where pixelops keeps what it can make or fetch again."""

from __future__ import annotations

import os
from pathlib import Path


def cache_folder() -> Path:
    """The platform's cache folder for pixelops. It may not exist yet."""
    import platformdirs  # only when no setting names another folder

    return platformdirs.user_cache_path("pixelops", appauthor=False)


def models_folder() -> Path:
    """Where downloaded and converted models lie."""
    named = os.environ.get("PIXELOPS_MODELS")
    return Path(named).expanduser() if named else cache_folder() / "models"
