"""Where pixelops keeps what it can make or fetch again."""

from __future__ import annotations

from pathlib import Path


def cache_folder() -> Path:
    """The platform's cache folder for pixelops. It may not exist yet."""
    import platformdirs  # only when no setting names another folder

    return platformdirs.user_cache_path("pixelops", appauthor=False)
