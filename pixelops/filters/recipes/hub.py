"""Models from Hugging Face."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import Message
from onnx import TensorProto

from pixelops.model.reading import read_proto
from pixelops.support.errors import ModelError
from pixelops.support.extras import require
from pixelops.support.text import printable


def download(name: str) -> Path:
    """The cached file of "owner/repo/file.onnx", with its external data beside it."""
    parts = name.split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise ModelError(f"{name!r} names no file. Write it as hf:owner/repo/file.onnx.")
    repository, file = "/".join(parts[:2]), parts[2]
    hub = require("huggingface_hub", "hub", "An hf: model")

    def fetch(path: str) -> Path:
        if path.startswith("/") or ".." in path.replace("\\", "/").split("/"):
            raise ModelError(f"{path!r} lies outside the model's folder")
        return Path(hub.hf_hub_download(repository, posixpath.normpath(path)))

    try:
        model = fetch(file)
        for location in dict.fromkeys(_data_files(read_proto(model))):
            fetch(posixpath.join(posixpath.dirname(file), location))
    except Exception as error:  # the hub's errors, and those of its HTTP library, have no common base
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")  # the hub wraps it in a guess
        raise ModelError(printable(f"Cannot fetch {name!r}: {cause}. Check the name and the connection.")) from error
    return model


def _data_files(message: Message) -> Iterator[str]:
    if isinstance(message, TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if isinstance(value, Message) else value:
                yield from _data_files(item)
