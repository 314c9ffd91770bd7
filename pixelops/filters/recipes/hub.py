"""Models from Hugging Face."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from google.protobuf.message import Message
from onnx import TensorProto

from pixelops.model.reading import files_of, read_proto
from pixelops.support.errors import ModelError
from pixelops.support.extras import require
from pixelops.support.text import printable

NAME = re.compile(r"([^/@]+/[^/@]+)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?/(.+)")


def download(name: str) -> Path:
    """The cached file of "owner/repo[@revision]/file.onnx", with its external data or its weights beside it."""
    if not (match := NAME.fullmatch(name)):
        raise ModelError(
            f"{name!r} names no file. Write it as hf:owner/repo/file.onnx, or hf:owner/repo@revision/file.onnx."
        )
    repository, revision, file = match[1], match[2] and unquote(match[2]), match[3]
    hub = require("huggingface_hub", "hub", "An hf: model")

    def fetch(path: str) -> Path:
        if path.startswith("/") or ".." in path.replace("\\", "/").split("/"):
            raise ModelError(f"{path!r} lies outside the model's folder")
        return Path(hub.hf_hub_download(repository, posixpath.normpath(path), revision=revision))

    try:
        model = fetch(file)
        # The other files come from the same commit, even if its branch has moved on since.
        revision = model.parents[posixpath.normpath(file).count("/")].name
        beside = [path.name for path in files_of(model)[1:]]
        for location in dict.fromkeys(_data_files(read_proto(model))) if model.suffix == ".onnx" else beside:
            fetch(posixpath.join(posixpath.dirname(file), location))
    except Exception as error:  # the hub's errors, and those of its HTTP library, have no common base
        raise ModelError(printable(f"Cannot fetch {name!r}: {_reason(error)}.")) from error
    return model


def _reason(error: BaseException) -> str:
    """What the hub itself said, such as that a repository is gated. Its client wraps that in guesses and addresses."""
    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    for cause in causes:
        if (response := getattr(cause, "response", None)) is not None and response.status_code >= 400:
            said = response.headers.get("X-Error-Message") or getattr(cause, "server_message", None)
            advice = ". If it is private or gated, log in with `hf auth login`" * (response.status_code in (401, 403))
            return f"the hub answers {response.status_code}, {str(said or 'and gives no reason').rstrip('.')}{advice}"
    return str(causes[-1]).strip().partition("\n")[0].rstrip(".")


def _data_files(message: Message) -> Iterator[str]:
    if isinstance(message, TensorProto):
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if isinstance(value, Message) else value:
                yield from _data_files(item)
