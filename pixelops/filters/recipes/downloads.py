"""Gets a recipe's files into the models' folder, where each lies under the last part of its address."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from pixelops.filters.recipes.recipe import File
from pixelops.support.checksums import sha256_of
from pixelops.support.errors import ModelError
from pixelops.support.folders import models_folder
from pixelops.support.text import printable


def is_downloaded(files: Sequence[File]) -> bool:
    return all((models_folder() / file.name).is_file() for file in files)


def fetch(files: Sequence[File], model: str) -> Path:
    """The first file's path, once all are there and have their checksums."""
    folder = models_folder()
    try:
        for file in files:
            path = folder / file.name
            if not path.exists():
                _download(file, folder)
            elif sha256_of(path) != file.sha256.lower():  # it may be the user's own, so it is not replaced
                raise ModelError(
                    printable(f"{path} is not the file that {model} needs: its checksum differs. Delete or move it.")
                )
    except (OSError, ValueError) as error:
        missing = [f"{file.url} as {folder / file.name}" for file in files if not (folder / file.name).exists()]
        remedy = f" You can also save {' and '.join(missing)}" * bool(missing)
        raise ModelError(printable(f"Cannot get {model}: {_cause(error)}.{remedy}")) from error
    return folder / files[0].name


def _download(file: File, folder: Path) -> None:
    """pooch gives the file its name only once it is whole and checked."""
    import pooch
    from tqdm import tqdm

    pooch.get_logger().setLevel(logging.WARNING)
    with tqdm(
        desc=printable(file.name), total=file.bytes or 1, unit="B", unit_scale=True, disable=None, leave=False
    ) as bar:
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16)
        pooch.retrieve(file.url, f"sha256:{file.sha256}", file.name, folder, downloader=downloader)


def _cause(error: BaseException) -> str:
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return "what was downloaded has the wrong checksum, and was thrown away"
    while not getattr(error, "strerror", None) and (inner := error.__cause__ or error.__context__):
        error = inner  # the HTTP library wraps the system's plain words in several layers
    return str(getattr(error, "strerror", None) or error).rstrip(".")
