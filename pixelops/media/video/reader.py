"""Reading a video as RGB frames, with the packets of its other streams between them."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from typing import Any, BinaryIO

import av

from pixelops.media.failures import reporting
from pixelops.media.frames import Span
from pixelops.media.video import packets
from pixelops.media.video.decoder import Decoder, Shot, View
from pixelops.media.video.packets import fraction
from pixelops.support.errors import PictureError
from pixelops.support.read_ahead import THREADS, drawn_ahead

SAMPLE_PACKETS = 48


class Video:
    """What is known of a stream of pictures before the work."""

    def __init__(self, decoder: Decoder, first: Shot, times: list[int | None], depth: int | None) -> None:
        self.stream, self.first, self.view = decoder.stream, first, View(decoder.stream, first)
        self.shape, self.bits = self.view.shape, depth or self.view.depth
        rate, fields = packets.rate_of(self.stream), 1 + bool(decoder.by_fields)
        if decoder.by_fields and self.stream.codec_rate:  # some files count fields already
            rate = min(rate, fraction(self.stream.codec_rate))
        self.rate, self.frames = rate * fields, len(times) * fields
        self.tick = fraction(self.stream.time_base) / fields  # the unit of its times
        known = sorted(time for time in times if time is not None)
        steps = [(time - known[0]) * float(self.stream.time_base * rate) for time in known]
        slack = min(1.01 * float(self.stream.time_base * rate), 0.1)  # what rounding to that unit explains
        self.steady = len(known) < len(times) or not steps or math.isclose(steps[-1] + 1, len(times), rel_tol=0.02)
        self.regular = self.steady and all(abs(step - round(step)) <= slack for step in steps)


class Reader:
    """Making one looks through the file, unless that is a pipe."""

    def __init__(self, file: BinaryIO, demuxer: str | None, span: Span, depth: int | None = None) -> None:
        self._file, self.demuxer, self.span = file, demuxer, span
        self._open: Any = packets.opened
        self._decoders: dict[int, Decoder] = {}
        self._hurt = False
        self.samples: dict[int, list[Any]] = defaultdict(list)  # each stream's first packets
        with reporting("read it"):
            times = self._survey() if file.seekable() else {}
            self.container = self._open(file, demuxer)  # only describes the file; `items` opens it again
            decoders = {stream.index: Decoder(stream, span) for stream in packets.moving(self.container)}
            firsts: dict[int, Shot] = {}
            for item in self._decoded(self.container, decoders):
                if isinstance(item, Shot):
                    firsts.setdefault(item.track, item)
                    if len(firsts) == len(decoders):
                        break
        self.videos = {i: Video(decoders[i], firsts[i], times.get(i, []), depth) for i in sorted(firsts)}
        if not self.videos:
            raise PictureError("it ends before --start." if span.start else "none of its frames can be decoded.")

    def close(self) -> None:
        self.container.close()

    def items(self) -> Generator[Shot | av.Packet, None, None]:
        """Frames, and the packets of the other streams, in the file's order. Each comes as soon as it is read."""
        file = getattr(self._file, "last_pass", lambda: self._file)()
        pixels = 2 * max(math.prod(video.shape[:2]) for video in self.videos.values())
        with (
            reporting("read it"),
            self._open(file, self.demuxer) as container,
            ThreadPoolExecutor(THREADS, "pixelops") as pool,
        ):
            self._decoders = {index: Decoder(container.streams[index], self.span) for index in self.videos}
            work = (pool.submit(self._shown, item) for item in self._decoded(container, self._decoders))
            with contextlib.closing(drawn_ahead(work, pixels, getattr(self._file, "interrupt", None))) as futures:
                yield from (future.result() for future in futures)

    def side_data(self, index: int) -> set[str]:
        """FFmpeg's names for what came with the frames of a stream that has been read."""
        return self._decoders[index].side_data

    def notes(self) -> list[str]:
        """What reading met."""
        notes = []
        lost, damaged = (sum(getattr(each, key) for each in self._decoders.values()) for key in ("lost", "damaged"))
        if lost or damaged or self._hurt:
            counts = [f"{lost} of its frames could not be decoded"] * bool(lost)
            counts += [f"{damaged} were patched by the decoder"] * bool(damaged)
            notes.append(f"it is damaged: {' and '.join(counts) or 'frames or sound may be missing'}.")
        for index, decoder in self._decoders.items():
            if decoder.interlaced:
                rate = f", to {float(self.videos[index].rate):.4g} frames a second" * bool(decoder.by_fields)
                notes.append(f"it is deinterlaced{rate}.")
            if self.videos[index].view.changes_size:
                notes.append("its size changes midway, and the later frames are fitted into the first one's.")
        return notes

    def _survey(self) -> dict[int, list[int | None]]:
        """The times of each stream's frames. Reading packets is quick."""
        times: dict[int, list[int | None]] = defaultdict(list)
        self.samples.clear()
        with self._open(self._file, self.demuxer) as container:
            with packets.complaints(container) as complaints:
                for packet in packets.packets(container, self.span):
                    index = packet.stream_index
                    self._hurt |= packet.is_corrupt
                    if len(self.samples[index]) < SAMPLE_PACKETS:
                        self.samples[index].append(packet)
                    if packet.stream.type == "video" and not packet.is_discard and self._is_shown(packet):
                        times[index].append(packet.pts)
            self._hurt |= bool(complaints)
            unheard = [s for s in container.streams.audio if s.codec_context and not s.codec_context.channels]
            late = any(self.samples[stream.index] for stream in unheard) or packets.has_late_streams(container)
            if late and self._open is packets.opened:
                self._open = packets.opened_to_the_end
                return self._survey()
        return times

    def _is_shown(self, packet: Any) -> bool:
        return 0 <= (packet.pts or 0) * fraction(packet.time_base) + Fraction(1, 1000) < self.span.duration

    def _decoded(self, container: Any, decoders: dict[int, Decoder]) -> Iterator[Shot | av.Packet]:
        end = 0
        for packet in packets.packets(container, self.span):
            end = (packet.pos or 0) + packet.size
            yield from decoders[packet.stream_index].decode(packet) if packet.stream_index in decoders else [packet]
        if self.demuxer == "yuv4mpegpipe" and self.span.duration == math.inf:  # FFmpeg drops half a frame unsaid
            self._hurt |= self._file.tell() > end
        for decoder in decoders.values():
            yield from decoder.decode(None)

    def _shown(self, item: Shot | av.Packet) -> Shot | av.Packet:
        if isinstance(item, av.Packet):
            return item
        video = self.videos[item.track]
        return video.view.show(item, video.bits)
