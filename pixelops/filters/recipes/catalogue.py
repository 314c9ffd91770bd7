"""Finds a model and its recipe by a name, a path or a place on Hugging Face. Nothing slow is imported until needed."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pixelops.filters.recipes.downloads import fetch
from pixelops.filters.recipes.recipe import SUFFIX, Recipe, read_recipe, read_table
from pixelops.support.checksums import sha256_of
from pixelops.support.errors import ModelError

HUB = "hf:"
TRAINED = Path(__file__).parents[1] / "models"


class Found(NamedTuple):
    source: Path | bytes  # the model's file, or the model itself if it is built in code
    recipe: Recipe
    named: bool = False  # it was asked for by a name from the catalogue

    @property
    def built_in(self) -> bool:
        return self.named and not self.recipe.files


@cache
def catalogue() -> dict[str, Recipe]:
    return {name: Recipe.of(table) for name, table in read_table(TRAINED / "catalogue.toml").items()}


def offered() -> dict[str, Recipe]:
    """The recipes that have a name for users."""
    hidden = {recipe.for_jpeg for recipe in catalogue().values()}
    return {
        name: recipe
        for name, recipe in catalogue().items()
        if name not in hidden and all(file.url for file in recipe.files)
    }


def is_name(model: str) -> bool:
    """Whether it means the same in any folder."""
    return model in offered() or model.startswith(HUB)


def find_model(name: str) -> Path | bytes:
    return find(name).source


def find(name: str) -> Found:
    if name in offered():
        return from_catalogue(name)
    if name.startswith(HUB):
        from pixelops.filters.recipes.hub import download

        path = download(name.removeprefix(HUB))
    elif name.endswith(SUFFIX):
        recipe = read_recipe(Path(name))
        if not recipe.files or not all(file.url for file in recipe.files):
            raise ModelError(f"{name!r} gives no address for its files. Name the model beside it instead.")
        return Found(fetch(recipe.files, name), recipe)
    elif not (path := Path(name)).suffix and not os.path.exists(name):
        raise ModelError(
            f"{name!r} is no model. Give a model's file, hf:owner/repo/file.onnx, or one of: {', '.join(offered())}."
        )
    beside = path.parent / f"{path.stem}{SUFFIX}"
    return Found(path, read_recipe(beside) if os.path.lexists(beside) else _by_checksum(path))


def from_catalogue(name: str) -> Found:
    if name not in catalogue():
        raise ModelError(f"{name!r} is not in the catalogue.")
    recipe = catalogue()[name]
    if recipe.files:
        return Found(fetch(recipe.files, name), recipe, named=True)
    from pixelops.filters.recipes.classics import CLASSICS

    return Found(CLASSICS[name]() if name in CLASSICS else TRAINED / f"{name}.onnx", recipe, named=True)


def _by_checksum(path: Path) -> Recipe:
    """The last of a recipe's files holds the weights. Only a file of the right length is read."""
    from pixelops.model.reading import files_of

    with suppress(OSError):  # loading says what is wrong with it
        weights = files_of(path)[-1]
        size = weights.stat().st_size
        for recipe in catalogue().values():
            if recipe.files and recipe.files[-1].bytes == size and recipe.files[-1].sha256 == sha256_of(weights):
                return recipe
    return Recipe()
