"""Reads .npy files and writes .npz files, never through pickle."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from pixelops.support.atomic import atomic_write
from pixelops.support.errors import InputError
from pixelops.support.tensor import is_float


def read_array(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from error
    except (ValueError, MemoryError, TokenError) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}. Save a plain array with numpy.save.") from error


def check_output(path: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Object before the work is done, not after."""
    subject = f"Cannot write {str(path)!r}"
    if os.path.exists(path) and any(os.path.exists(other) and path.samefile(other) for other in inputs):
        raise InputError(f"{subject}: it is one of the inputs. Choose another name.")
    if path.suffix.lower() != ".npz":
        raise InputError(f"{subject}: the output is an .npz file. Choose a name that ends so.")
    if not os.path.isdir(path.parent):
        raise InputError(f"{subject}: its folder does not exist.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{subject}: it exists. Choose another name, or add --overwrite.")


def write_arrays(path: Path, values: Mapping[str, Any]) -> None:
    """`numpy.savez` takes names as keywords, so it cannot write an output that is called "file"."""
    try:
        with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in _flattened(values):
                entry = zipfile.ZipInfo(f"{name}.npy")
                if entry.filename in archive.NameToInfo:
                    raise InputError(f"Cannot write {str(path)!r}: two outputs would both be called {name!r}.")
                with archive.open(entry, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, _storable(array), allow_pickle=False)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error


def _flattened(values: Mapping[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """The tensors of a sequence are numbered, and an empty optional is left out."""
    for name, value in values.items():
        if isinstance(value, list):
            yield from _flattened({f"{name}.{index}": item for index, item in enumerate(value)})
        elif value is not None:
            yield name, value


def _storable(array: np.ndarray) -> np.ndarray:
    """The format has no objects without pickle, and none of ONNX's narrow types; wider ones hold the same values."""
    if array.dtype == object:
        return array.astype(str)
    if not issubclass(array.dtype.type, np.number | np.bool_):
        return array.astype(np.float32 if is_float(array.dtype) else np.int8)
    return array
