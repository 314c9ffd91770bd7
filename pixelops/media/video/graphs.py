"""FFmpeg's filters, written as on its command line."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import av
from av.filter import Graph

_kept = threading.local()


def graph_of(steps: list[str]) -> Graph:
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(*(graph.add(*step.split("=", 1)) for step in steps)).configure()
    return graph


def graph_for(frame: av.VideoFrame, filters: str) -> Graph:
    """For frames like this one."""
    form = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:pixel_aspect=1"
    tags = f"time_base={frame.time_base or 1}:colorspace={frame.colorspace}:range={frame.color_range}"
    return graph_of([f"buffer={form}:{tags}", *filters.split(","), "buffersink"])


def drawn(graph: Graph, frame: Any) -> Iterator[Any]:
    """The frames that this one completes. None ends the input."""
    graph.push(frame)
    with contextlib.suppress(BlockingIOError, EOFError):
        while True:
            yield graph.pull()


def filtered(frame: av.VideoFrame, filters: str) -> av.VideoFrame:
    """For filters that remember nothing from frame to frame. Each thread keeps its own graphs."""
    graphs: dict[Any, Graph] = vars(_kept)
    key = filters, frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range
    if key not in graphs:
        if len(graphs) > 16:
            graphs.clear()
        graphs[key] = graph_for(frame, filters)
    graphs[key].vpush(frame)
    return graphs[key].vpull()
