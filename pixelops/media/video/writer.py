"""Writing a video like the one that was read.

What a container and a codec can hold is found by trial: a moment is written to memory and read back.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from typing import Any, BinaryIO

import av
import numpy as np

from pixelops.media.formats import Format
from pixelops.media.frames import has_alpha
from pixelops.media.video import choices, colour, packets, tracks
from pixelops.media.video.colour import Colour
from pixelops.media.video.decoder import Shot
from pixelops.media.video.encoder import SYNC, Encoder, Recipe, may_inherit
from pixelops.media.video.reader import Reader, Video
from pixelops.support.errors import PictureError
from pixelops.support.read_ahead import THREADS, ahead

REFUSALS = (av.FFmpegError, ValueError, IndexError, PictureError)  # how a trial fails
TRIAL_FRAMES = 3
# Tags that describe the old file's storage, by the start of their names.
STALE = re.compile(
    "duration|bps|number_of|_statistics|encoder|software|alpha_mode|variant_bitrate|major_brand|minor_version"
    r"|compatible_brands|vendor_id|\w*(uid|umid|_ul|version_num)$|product_version|application_platform",
    re.IGNORECASE,
)
SLIGHT = ("handler_name", "filename", "mimetype")  # tags whose loss is no news
# Side data that has been applied, or tells only how the old stream was coded.
SPENT = {"displaymatrix", "framecropping", "cpbproperties", "seiunregistered", "panscan", "goptimecode", "hevcconf"}
SPENT |= {"filmgrainparams", "palette", "viewid"}
FRIENDLY = {"a53cc": "captions", "spherical": "360-degree layout", "stereo3d": "stereo layout"}
FRIENDLY |= {"iccprofile": "colour profile", "masteringdisplaymetadata": "HDR mastering data"}
FRIENDLY |= {"contentlightlevel": "HDR light levels", "dynamichdrplus": "HDR10+ data"}
FRIENDLY |= dict.fromkeys(["doviconf", "dovimetadata", "dovirpubuffer"], "Dolby Vision data")


class Writer:
    """Making one decides how each stream is carried, and refuses pictures that the container cannot hold."""

    def __init__(
        self, reader: Reader, shapes: Mapping[int, tuple[int, ...]], format: Format, quality: int, codec: str | None
    ) -> None:
        self._reader, self._format, self._codec = reader, format, codec
        self._notes: list[str] = []
        self._recipes: dict[int, Recipe] = {}
        self._ways: dict[int, tracks.Way] = {}
        self._kept: dict[int, set[str]] = {}  # each video's side data that a trial gave back
        self._lost_tags: list[str] = []
        self._options = {"strict": "unofficial", **dict(format.options)}  # which 360 degrees and deep y4m need
        if format.muxer in ("mp4", "mov") and any("." in key for key in reader.container.metadata):
            self._options["movflags"] = "use_metadata_tags"  # for names such as com.apple.quicktime.make
        for index, video in reader.videos.items():
            if self._recipes and not self._holds_another(self._recipes[min(self._recipes)]):
                self._notes.append(f"{format.name} has no place for its further video streams.")
                break
            self._recipes[index] = self._recipe(video, shapes[index], quality)
        for stream in reader.container.streams:
            if stream.index not in reader.videos and not self._is_spent(stream):
                self._find_way(stream)

    def holds(self, track: int) -> bool:
        return track in self._recipes

    def write(self, file: BinaryIO, items: Iterable[Shot | av.Packet]) -> None:
        """Each item is written as soon as it can be. An encoder takes frames in bursts, so its queue is long."""
        with self._muxing(file, self._recipes.items(), self._ways, trial=False) as (encoders, carriers):

            def mux(work: tuple[Future[Shot] | av.Packet, int]) -> None:
                if isinstance(item := work[0], Future):
                    encoders[item.result().track].write(item.result())
                elif item.stream_index in carriers:
                    carriers[item.stream_index].write(item)

            def begin(item: Shot | av.Packet) -> tuple[Future[Shot] | av.Packet, int]:
                """With its size, in pixels of three bytes."""
                if isinstance(item, av.Packet):
                    return item, item.size // 3
                size = (item.result.nbytes + 2 * item.pixels.nbytes) // 4  # with its source; it shrinks once converted
                return pool.submit(encoders[item.track].convert, item), size

            with ThreadPoolExecutor(THREADS, "pixelops") as pool:
                for _ in ahead(mux, map(begin, items), lambda work: work[1], threads=1, prompt=True):
                    pass
        if any(encoder.retimed for encoder in encoders.values()):
            self._notes.append(f"{self._format.name} has one frame rate, so frames are repeated or dropped to fit it.")
        for carrier in (carrier for carrier in carriers.values() if carrier.lost):
            self._notes.append(f"{carrier.lost} packets of its {_title(carrier.source)} could not be converted.")

    def notes(self) -> list[str]:
        """How the result differs, once it is written."""
        lost = []
        for index, recipe in self._recipes.items():
            held = _side_data([*recipe.video.stream.codec_context.coded_side_data, *self._reader.side_data(index)])
            lost += [FRIENDLY.get(kind, f"{kind} data") for kind in sorted(held - SPENT - self._kept[index])]
        if tags := list(dict.fromkeys(self._lost_tags)):
            lost.append(f"tag{'s' * (len(tags) > 1)} {', '.join(tags)}")
        return self._notes + [f"left out: its {'; '.join(dict.fromkeys(lost))}."] * bool(lost)

    def _recipe(self, video: Video, shape: tuple[int, ...], quality: int) -> Recipe:
        format, own, source = self._format, video.stream.codec_context.codec, video.first.frame.format
        for codec in [choices.named(self._codec)] if self._codec else choices.candidates(format, own):
            # FFmpeg reads ProRes 4444 at 12 bits, whatever it was made from, and writes it at 10.
            bits = min(video.bits, 10) if codec.id == own.id and own.name == "prores" else video.bits
            if not (layout := choices.layout_for(codec, source, shape, bits)):
                continue
            recipe = None
            for inherits in [True] * may_inherit(video, codec) + [False]:
                with contextlib.suppress(*REFUSALS):
                    recipe = recipe or self._tried(
                        Recipe(video, shape, codec, layout, quality, *_colour(video, shape, layout), inherits)
                    )
            if not recipe:
                continue
            if codec.id != own.id and not self._codec and not format.muxer.startswith("yuv4"):
                self._notes.append(f"its {own.canonical_name} video becomes {codec.canonical_name}.")
            if choices.sharing(layout) != choices.sharing(source) or bits < video.bits:
                self._notes.append(f"its {source.name} pixels become {layout.name}.")
            if recipe.colour.matrix > colour.BT2020:
                self._notes.append("FFmpeg cannot convert its colour matrix, so the model sees it as BT.2020's.")
            return recipe
        wanted = f"{video.bits}-bit {self._codec + ' ' if self._codec else ''}video of {shape[1]}x{shape[0]}"
        remedies = ["another --codec"] * bool(self._codec) + ["--format mkv"] * (format.muxer != "matroska")
        remedies += ["--depth 8"] * (video.bits > 8)
        lost = f"{wanted} at {float(video.rate):.4g} frames a second" + " with transparency" * has_alpha(shape[2])
        lost += ", or that encoder does not run here" * bool(self._codec)
        raise PictureError(f"{format.name} cannot hold {lost}. Try {' or '.join(remedies) or 'another --size'}.")

    def _tried(self, recipe: Recipe) -> Recipe:
        """The recipe, with the colour that a player will take its result to have."""
        video, wanted, name = recipe.video, recipe.colour, self._format.name
        with self._trial([recipe]) as (found, read):
            stream = packets.moving(found)[0]
            decoder = stream.codec_context
            frame = [frame for packet in [*read[stream.index], None] for frame in decoder.decode(packet)][0]  # noqa: RUF015
            tags = {*map(str.lower, stream.metadata)}
            if has_alpha(recipe.shape[2]) and colour.channels_of(frame.format) < 4 and "alpha_mode" not in tags:
                raise ValueError("the alpha is lost")
            self._kept[video.stream.index] = _side_data(
                [*decoder.coded_side_data, *(data.type.name for data in frame.side_data.values())]
                + ["a53cc"] * any(option.name == "a53cc" for option in recipe.codec.create().supported_options.private)
            )
            self._compare_tags(self._reader.container.metadata, {**found.metadata, **stream.metadata})
            self._compare_tags(video.stream.metadata, {**found.metadata, **stream.metadata})
            if self._chapters() and not found.chapters():
                self._notes.append(f"{name} has no place for its chapters.")
            if abs((stream.sample_aspect_ratio or 1) / recipe.aspect - 1) > 0.01:
                self._notes.append(f"{name} has no place for its pixel aspect of {recipe.aspect}. Choose a --size.")
        if wanted.matrix == colour.RGB:
            return recipe
        taken = Colour.of(frame)
        if colour.states_matrix(frame) or not recipe.states_matrix:
            return replace(recipe, colour=replace(taken, matrix=wanted.matrix))
        if wanted.matrix not in (5, colour.BT601) and not colour.is_grey(recipe.layout):
            self._notes.append(f"{name} cannot state its colour matrix, so that becomes BT.601, which ffmpeg assumes.")
        return replace(recipe, colour=replace(taken, matrix=colour.BT601), states_matrix=False)

    def _holds_another(self, recipe: Recipe) -> bool:
        with contextlib.suppress(*REFUSALS), self._trial([recipe, recipe]) as (found, _):
            return len(packets.moving(found)) == 2
        return False

    def _is_spent(self, stream: Any) -> bool:
        """Whether a stream is empty, as one of chapter titles seems to be, or is made anew from the tags."""
        if stream.type == "data" and ("timecode" in stream.metadata or stream.name == "dvd_nav_packet"):
            return True
        return stream.type != "attachment" and not self._reader.samples[stream.index]

    def _find_way(self, stream: Any) -> None:
        sample, recipe = self._reader.samples[stream.index], self._recipes[min(self._recipes)]
        for way in tracks.ways(stream, sample, self._format, self._reader.demuxer == self._format.demuxer):
            with contextlib.suppress(*REFUSALS), self._trial([recipe], {stream.index: way}) as (found, read):
                (video,) = packets.moving(found)
                other = next(iter([s for s in found.streams if s is not video and s.type == stream.type]), None)
                if other and _came_back(stream, other, read[other.index]):
                    if way is tracks.Copy and not _is_in_step(stream, sample, other, read, recipe, video):
                        continue
                    self._ways[stream.index] = way
                    self._compare_tags(stream.metadata, other.metadata)
                    return
        self._notes.append(f"its {_title(stream)} is left out: {self._format.name} cannot hold it.")

    @contextlib.contextmanager
    def _trial(
        self, recipes: list[Recipe], ways: Mapping[int, tracks.Way] | None = None
    ) -> Iterator[tuple[Any, dict[int, list[Any]]]]:
        """A container with a few small frames and the streams' first packets, opened; and its packets by stream."""
        file = io.BytesIO()
        numbered = [(-1 - number, recipe) for number, recipe in enumerate(recipes)]
        with self._muxing(file, numbered, ways or {}, trial=True) as (encoders, carriers):
            for (number, recipe), step in itertools.product(numbered, range(TRIAL_FRAMES)):
                context = encoders[number].stream.codec_context
                grey = np.full((context.height, context.width, recipe.shape[2]), 128, np.uint8)
                frame, first = colour.from_pixels(grey, recipe.layout.name, recipe.colour), recipe.video.first
                length = 1 / recipe.video.rate
                encoders[number].write(replace(first, frame=frame, time=first.time + step * length, duration=length))
            for index, carrier in carriers.items():
                for packet in self._reader.samples[index]:
                    carrier.write(tracks.duplicate(packet))
        with packets.opened(file, self._format.demuxer) as found:
            read: dict[int, list[Any]] = {stream.index: [] for stream in found.streams}
            for packet in found.demux():
                read[packet.stream_index] += [packet] * bool(packet.size)
            yield found, read

    @contextlib.contextmanager
    def _muxing(
        self, file: BinaryIO, recipes: Iterable[tuple[int, Recipe]], ways: Mapping[int, tracks.Way], *, trial: bool
    ) -> Iterator[tuple[dict[int, Encoder], dict[int, tracks.Copy]]]:
        source, by_index = self._reader.container, dict(recipes)
        encoders: dict[int, Encoder] = {}
        carriers: dict[int, tracks.Copy] = {}
        container: Any = av.open(file, "w", self._format.muxer, container_options=self._options)
        try:
            container.metadata.update(_lasting(source.metadata))
            container.set_chapters(self._chapters())
            for index in sorted(
                [*by_index, *ways], key=lambda index: (index in ways and self._format.fixed_rate, index)
            ):
                if recipe := by_index.get(index):
                    # An encoder that was asked for may take only certain sizes, and MPEG-2 only certain shapes.
                    small = trial and not self._codec and recipe.codec.name != "mpeg2video"
                    size = tuple(64 + side % 16 if small else side for side in recipe.shape[:2])
                    encoders[index] = Encoder(container, recipe, self._format, size)
                    old, new = recipe.video.stream, encoders[index].stream
                else:
                    carriers[index] = ways[index](container, old := source.streams[index])
                    new = carriers[index].stream
                    if carriers[index].change and not trial:
                        self._notes.append(f"its {_title(old)} becomes {carriers[index].change}.")
                new.metadata.update(_lasting(old.metadata))
                new.disposition = old.disposition
            container.start_encoding()
            yield encoders, carriers
            for encoder in encoders.values():
                encoder.write(None)
            for carrier in carriers.values():
                carrier.write(None)
        except BaseException:
            with contextlib.suppress(Exception):  # which would hide the cause
                container.close()
            raise
        container.close()

    def _chapters(self) -> list[Any]:
        """Those of the part that is read."""
        source, span, kept = self._reader.container, self._reader.span, []
        origin = Fraction(max(source.start_time or 0, 0), av.time_base) + span.start
        for chapter in source.chapters():
            tick = packets.fraction(chapter["time_base"])
            start, end = (min(max(chapter[key] * tick - origin, 0), span.duration) for key in ("start", "end"))
            if start < end or chapter["start"] == chapter["end"]:
                kept.append(chapter | {"start": round(start / tick), "end": round(end / tick)})
        return kept

    def _compare_tags(self, old: Mapping[str, str], new: Mapping[str, str]) -> None:
        names = {*map(str.lower, new), *SLIGHT}
        self._lost_tags += [key for key, text in _lasting(old).items() if key.lower() not in names and text != "und"]


def _colour(video: Video, shape: tuple[int, ...], layout: av.VideoFormat) -> tuple[Colour, bool]:
    """The input's. A matrix that it leaves unstated stays so only where stating it would make players disagree."""
    own, usual = video.first.colour, colour.usual_matrix(shape[1], shape[0])
    if layout.is_rgb:
        return Colour(colour.RGB, colour.FULL, colour.LEFT), True
    if own.matrix == colour.RGB:
        return Colour(usual, colour.LIMITED, colour.LEFT), True
    return own, colour.states_matrix(video.first.frame) or not own.matrix == usual == colour.BT709


def _came_back(old: Any, new: Any, read: list[Any]) -> bool:
    alike = packets.is_cover(old) == packets.is_cover(new) and bool(old.codec_context) == bool(new.codec_context)
    return alike and (old.type == "attachment" or bool(read))


def _is_in_step(old: Any, sample: list[Any], new: Any, read: dict[int, list[Any]], recipe: Recipe, video: Any) -> bool:
    """Whether copied sound decodes, and starts or ends at its time: a container may trim the other side."""
    if old.type != "audio" or not old.codec_context:
        return True
    last = recipe.video.first.time + (TRIAL_FRAMES - 1) / recipe.video.rate
    moved = float(max(packet.pts or packet.dts or 0 for packet in read[video.index]) * video.time_base - last)
    try:
        given = tracks.sound_span(old, map(tracks.duplicate, sample))
    except REFUSALS:  # its start does not decode, so there is nothing to compare
        return True
    found = tracks.sound_span(new, read[new.index])
    return any(abs(theirs + moved - ours) < SYNC for theirs, ours in zip(given, found, strict=True))


def _title(stream: Any) -> str:
    kind = {"audio": "sound", "subtitle": "subtitle track", "data": "data track"}.get(stream.type, stream.type)
    name = stream.codec_context.codec.canonical_name if stream.codec_context else stream.metadata.get("filename", "")
    name = name or stream.metadata.get("handler_name", "").strip()
    return "cover art" if packets.is_cover(stream) else f"{name} {kind}".strip()


def _lasting(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: text for key, text in tags.items() if not STALE.match(key)}


def _side_data(names: Iterable[str]) -> set[str]:
    """FFmpeg spells a kind one way for streams and another for frames."""
    return {name.lower().replace("_", "") for name in names}
