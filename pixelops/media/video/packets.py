"""Opening a file with FFmpeg, and reading its packets on one clock that starts at 0."""

from __future__ import annotations

import contextlib
import math
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
from av.stream import Disposition

from pixelops.media.frames import Extent, Span
from pixelops.support.errors import PictureError

USUAL_RATE = 25
LEAP_BACK, LEAP_AHEAD = 0.5, 10  # seconds, from which a clock was reset, as where two recordings are joined
PRIMING = 0.1  # seconds of sound before the start, which a decoder needs to begin cleanly
_log_lock = threading.Lock()


def opened(file: BinaryIO, demuxer: str | None = None, **options: str) -> Any:
    """FFmpeg gets bytes without a name, and no protocol: so it can open no other file or address."""
    file.seek(0)
    if file.seekable() and not demuxer and file.read(3) == b"P7\n":  # FFmpeg knows it only by its suffix
        demuxer = "pam_pipe"
    file.seek(0)
    seeking = {"seek": file.seek, "tell": file.tell} if file.seekable() else {}
    if demuxer == "yuv4mpegpipe":  # whose header says all, so a pipe need not be waited for
        options |= {"probesize": "32", "fpsprobesize": "0"}
    nameless: Any = SimpleNamespace(read=file.read, **seeking)
    return av.open(nameless, "r", demuxer, container_options={"protocol_whitelist": "none", **options})


def is_cover(stream: Any) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def moving(container: Any) -> list[Any]:
    """The streams of pictures that can be filtered."""
    streams = [stream for stream in container.streams.video if not is_cover(stream)]
    found = [stream for stream in streams if stream.codec_context and stream.codec_context.format]
    if not found:
        raise ValueError("its video cannot be decoded" if streams else "it has no video stream")
    if any(stream.codec_context.format.is_bayer for stream in found):
        raise PictureError("it is a camera's raw file. Develop it first.")
    return found


def rate_of(stream: Any) -> Fraction:
    return fraction(stream.guessed_rate or USUAL_RATE)


def fraction(number: Any) -> Fraction:
    return Fraction(number.numerator, number.denominator)


def measure(file: BinaryIO, demuxer: str | None, span: Span) -> Extent:
    """From the header. The number of frames is an estimate."""
    with opened(file, demuxer) as container:
        if file.seekable() and _stated_length(file, container) > container.size:
            raise ValueError("it is truncated")
        video = moving(container)[0]
        size = video.codec_context.width, video.codec_context.height
        Extent(*size).check()
        seconds = min((container.duration or 0) / av.time_base - span.start, span.duration)
        return Extent(*size, max(round(seconds * rate_of(video)), 1))


def packets(container: Any, span: Span) -> Iterator[Any]:
    """The packets that a player needs for `span`, with times counted from its start."""
    videos = moving(container)
    origin = Fraction(max(container.start_time or 0, 0), av.time_base) + span.start
    leaps = bool(container.format.flags & av.format.Flags.ts_discont.value)
    if span.start and not leaps:  # the others have no index, and may land after the key frame
        with contextlib.suppress(av.FFmpegError):
            container.seek(int((origin - 1) * av.time_base))
    clock, started = _Clock(-origin, leaps), set()
    lead: dict[int, list[Any]] = defaultdict(list)  # what is not played, but needed to decode what is
    for packet in container.demux():
        stream, index = packet.stream, packet.stream_index
        if not packet.size:
            continue
        if is_cover(stream):
            yield packet
            continue
        start, end = clock.set(packet)
        if start > span.duration + 2 and stream in videos:  # by now every stream has passed the end
            return
        if stream in videos:
            if index not in started and span.start and start <= 0 and packet.is_keyframe:
                lead[index].clear()
            waits = index not in started and bool(span.start) and start <= 0
        else:
            waits = packet.is_discard or (start < 0 and end <= 0)
            if start >= span.duration or (waits and (stream.type != "audio" or end < -PRIMING or start >= 0)):
                continue
            if stream.type == "subtitle":
                packet.pts = packet.dts = max(packet.pts, 0)
                packet.duration = max(round(min(end, span.duration) / stream.time_base) - packet.pts, 0)
        lead[index].append(packet)
        if not waits:
            started.add(index)
            yield from lead.pop(index)
    for stream in videos:
        yield from lead[stream.index]


@contextlib.contextmanager
def complaints(container: Any) -> Iterator[list[str]]:
    """A demuxer skips what is damaged, and says so only in FFmpeg's log, whose level belongs to the whole program."""
    found: list[str] = []
    with _log_lock, av.logging.Capture() as log:
        level, skipping = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            yield found
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skipping)
    found += [text for _, name, text in log if container.format.name.split(",")[0] in name.split(",")]


def has_late_streams(container: Any) -> bool:
    """Whether reading has met streams that the start did not announce, as a DVD's subtitles are. PyAV skips those."""
    with _log_lock:
        return container.dumps_format().count(" Stream #0:") > len(container.streams)


def opened_to_the_end(file: BinaryIO, demuxer: str | None) -> Any:
    """Like `opened`, but the whole file is searched for streams."""
    container = opened(file, demuxer, probesize=str(2**62), analyzeduration=str(2**62), fflags="+nobuffer")
    container.seek(0, unsupported_byte_offset=True)
    return container


class _Clock:
    """Closes the leaps in a file's times. The streams leap one after another, and must move by the same amount."""

    def __init__(self, shift: Fraction, leaps_ahead: bool) -> None:
        self._latest, self._most = shift, LEAP_AHEAD if leaps_ahead else math.inf
        self._shifts: dict[int, Fraction] = {}
        self._due: dict[int, Fraction] = {}

    def set(self, packet: Any) -> tuple[Fraction, Fraction]:
        """Move a packet's times. Gives when it starts and ends, or else is due to."""
        index, tick = packet.stream_index, fraction(packet.time_base)
        shift, due = self._shifts.get(index, self._latest), self._due.get(index)
        length = (packet.duration or 0) * tick
        if packet.dts is not None and packet.stream.type in ("video", "audio") and not packet.is_discard:
            if due is not None and not -LEAP_BACK < packet.dts * tick + shift - due < self._most:
                if abs(packet.dts * tick + self._latest - due) > LEAP_BACK:
                    self._latest = due - packet.dts * tick
                shift = self._latest
            self._shifts[index], self._due[index] = shift, packet.dts * tick + shift + length
        elif packet.dts is None and due is not None:
            self._due[index] += length
        ticks = round(shift / tick)
        packet.pts, packet.dts = (time if time is None else time + ticks for time in (packet.pts, packet.dts))
        start = next((time * tick for time in (packet.pts, packet.dts) if time is not None), due or Fraction(0))
        return start, start + length


def _stated_length(file: BinaryIO, container: Any) -> int:
    """The bytes that a file says it has; 0 for one that does not say, or was written to a pipe and could not."""
    if container.format.name.startswith(("mov", "mp4", "3gp")):
        entries = (entry for stream in container.streams for entry in stream.index_entries)
        return max((entry.pos + entry.size for entry in entries), default=0)
    file.seek(0)
    start = file.read(256)
    # An AVI's RIFF chunk, or a Matroska segment with the usual seven bytes of length.
    found = re.match(rb"(?s)RIFF(....)", start) or re.match(rb"(?s)\x1aE.*?\x18S\x80g\x01(.{7})", start)
    if not found or not found[1].strip(b"\xff"):
        return 0
    return found.end() + int.from_bytes(found[1], "little" if start.startswith(b"RIFF") else "big")
