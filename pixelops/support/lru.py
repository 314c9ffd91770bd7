"""A bounded cache whose owner makes the values."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Lru(Generic[Item]):
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._items: OrderedDict[Hashable, Item] = OrderedDict()

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._items

    def get(self, key: Hashable, make: Callable[[], Item]) -> Item:
        try:
            self._items.move_to_end(key)
            return self._items[key]
        except KeyError:
            pass
        item = self._items[key] = make()
        if len(self._items) > self.capacity:
            self._items.popitem(last=False)
        return item

    def clear(self) -> None:
        self._items.clear()
