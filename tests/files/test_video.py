import re
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from pixelops import Filter
from pixelops.batch.run import filter_files
from tests.files.support import error, files, opened, smooth

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
EXACT = 0x4 | 0x2000 | 0x40000  # swscale's BICUBIC, FULL_CHR_H_INT and ACCURATE_RND
TIMES = [0, 40, 80, 200, 240, 300, 700, 740, 1200, 1240]  # milliseconds, at no steady rate


def make(name, codec="libx264", layout="yuv420p", *, matrix=1, levels=1, sound=None, prepare=None, times=TIMES):
    with av.open(name, "w", options={"movflags": "faststart"} if name.endswith("mp4") else {}) as container:
        video = container.add_stream(codec, 25, {"x265-params": "log-level=none"} if codec == "libx265" else {})
        context = video.codec_context
        context.width, context.height, context.pix_fmt, context.time_base = 96, 64, layout, Fraction(1, 1000)
        context.colorspace, context.color_range = matrix, levels
        audio = sound and container.add_stream(sound, 48000, layout="mono")
        packets = (prepare and prepare(container, video)) or []
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(smooth(64, 96, 4, shift=2 * index), "rgba")
            frame.colorspace = matrix
            frame = frame.reformat(format=layout, dst_color_range=levels)
            frame.pts, frame.time_base = time, context.time_base
            container.mux(video.encode(frame))
        container.mux(video.encode() + packets)
        if audio:
            audio.metadata["language"] = "fra"
            tone = av.AudioFrame.from_ndarray(np.sin(np.arange(60000, dtype="f4") / 9)[None], "fltp", "mono")
            tone.sample_rate, tone.pts = 48000, 0
            container.mux(audio.encode(tone) + audio.encode())


def frames(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def rgb(frame, layout="rgb24"):
    return frame.to_ndarray(format=layout, interpolation=EXACT, dst_color_range=2)


def packets(path, **stream):
    with av.open(str(path)) as container:
        return [(bytes(p), p.pts * p.time_base) for p in container.demux(**stream) if p.size]


@pytest.mark.parametrize(
    ("name", "codec", "layout", "sound"),
    [
        ("a.mp4", "libx264", "yuv420p", "aac"),
        ("a.mp4", "libx265", "yuv420p10le", None),
        ("a.mp4", "libsvtav1", "yuv420p", None),
        ("a.mov", "prores_ks", "yuv422p10le", "pcm_s16le"),
        ("a.mkv", "ffv1", "yuv444p", "flac"),
        ("a.webm", "libvpx-vp9", "yuv420p", "libopus"),
        ("a.avi", "ffv1", "yuv420p", "pcm_s16le"),
    ],
)
def test_pictures_times_and_sound_are_kept(through, name, codec, layout, sound):
    make(name, codec, layout, sound=sound)
    path = through(name)
    assert [(frame.time, frame.format.name) for frame in frames(path)] == [(f.time, layout) for f in frames(name)]
    assert max(error(rgb(a), rgb(b)) for a, b in zip(frames(path), frames(name), strict=True)) < 2
    with av.open(name) as source, av.open(str(path)) as result:
        assert [s.codec_context.codec.id for s in result.streams] == [s.codec_context.codec.id for s in source.streams]
        assert [stream.language for stream in result.streams] == [stream.language for stream in source.streams]
        assert result.duration == pytest.approx(1_280_000, abs=45_000)
    if sound:
        assert packets(path, audio=0) == packets(name, audio=0)


@pytest.mark.parametrize(("matrix", "levels"), [(1, 1), (1, 2), (6, 1), (6, 2), (9, 1)])
@pytest.mark.parametrize(("codec", "layout"), [("libx264", "yuv420p"), ("ffv1", "yuv444p10le")])
def test_matrix_and_range(through, seen, matrix, levels, codec, layout):
    def tag(_, video):
        video.codec_context.color_primaries, video.codec_context.color_trc = 9, 18

    make("a.mkv", codec, layout, matrix=matrix, levels=levels, prepare=tag, times=[0])
    (result,), (source,) = frames(through("a.mkv")), frames("a.mkv")
    assert (result.colorspace, result.color_range, result.color_primaries, result.color_trc) == (matrix, levels, 9, 18)
    assert error(seen[0] / np.iinfo(seen[0].dtype).max * 255, smooth(64, 96)) < 2
    drift = (rgb(result, "rgb48le").astype(float) - rgb(source, "rgb48le")).mean() / 257
    assert abs(drift) < 0.3


def test_reordered_frames_of_an_avi_keep_their_pace(through):
    make("a.avi", times=range(0, 400, 40))
    assert [frame.time for frame in frames(through("a.avi", "b.mkv"))] == pytest.approx(np.arange(10) / 25)


def test_an_unsteady_rate_keeps_its_length_in_another_container(through):
    make("a.mkv")
    with av.open(str(through("a.mkv", "b.mp4"))) as result:
        assert result.duration == pytest.approx(1_280_000, abs=45_000)


def test_a_picture_format_leaves_a_folders_videos_in_theirs(identity):
    Path("in").mkdir()
    make("in/a.mp4", times=[0])
    Image.fromarray(smooth()).save("in/a.png")
    assert [outcome.target.name for outcome in filter_files(identity, "in", "out", format="jpg")] == ["a.mp4", "a.jpg"]


def test_an_unstated_matrix_is_stated(through, double):
    make("a.mp4", matrix=2, levels=0)
    assert {(f.width, f.colorspace, f.color_range) for f in frames(through("a.mp4", model=double))} == {(192, 6, 1)}


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_is_applied(through, turns, mirrored):
    def turn(_, video):
        video.set_display_rotation(90 * turns, hflip=mirrored)
        video.codec_context.sample_aspect_ratio = Fraction(4, 3)

    make("a.mp4", prepare=turn, times=[0])
    (result,) = frames(through("a.mp4"))
    assert result.rotation == 0
    assert error(rgb(result), np.rot90(smooth(64, 96), turns)[:, :: -1 if mirrored else 1]) < 3
    with av.open("out/a.mp4") as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3) ** (-1 if turns % 2 else 1)


def test_subtitles_chapters_and_attachments(through):
    Path("a.srt").write_text("1\n00:00:00,100 --> 00:00:00,900\nHello\n")

    def extras(container, _):
        container.metadata["title"] = "猫"
        container.add_attachment("font.ttf", "font/ttf", b"glyphs")
        chapter = {"id": 1, "start": 0, "end": 1, "time_base": Fraction(1), "metadata": {"title": "One"}}
        container.set_chapters([chapter])
        stream = container.add_stream_from_template(text.streams[0])
        lines = [packet for packet in text.demux() if packet.size]
        lines[0].stream = stream
        return lines

    with av.open("a.srt") as text:
        make("a.mkv", prepare=extras)
    assert packets(through("a.mkv"), subtitles=0) == [(b"Hello", Fraction(1, 10))]
    with av.open("out/a.mkv") as result:
        assert (result.metadata["title"], result.chapters()[0]["metadata"]) == ("猫", {"title": "One"})
        assert result.streams.attachments[0].data == b"glyphs"
    with pytest.warns(UserWarning, match="font.ttf attachment is left out|subrip subtitle track becomes mov_text"):
        assert packets(through("a.mkv", "b.mp4"), subtitles=0)[1] == (b"\0\5Hello", Fraction(1, 10))


def test_tags_that_are_not_utf8(through):
    make("a.mp4", prepare=lambda container, _: container.metadata.update(title="cafe au lait"))
    Path("a.mp4").write_bytes(Path("a.mp4").read_bytes().replace(b"cafe", "café".encode("latin-1")))
    path = through("a.mp4")
    assert re.search(rb"caf.{1,3} au lait", path.read_bytes())


def test_alpha(through, refusal):
    make("a.mov", "prores_ks", "yuva444p10le", times=[0, 40])
    with pytest.warns(UserWarning, match="become"):
        path = through(through("a.mov", "b.webm", depth=8), "c.mov")
    assert error(rgb(frames(path)[0], "rgba"), smooth(64, 96, 4)) < 2
    assert "transparency" in refusal("a.mov", "b.mp4")


def test_odd_sizes_and_masks(through, cpu, models):
    make("a.mp4", times=[0, 40])
    with pytest.warns(UserWarning, match="become yuv444p"):
        result = frames(through("a.mp4", model=Filter(models["mask"], ops=cpu, size="95x63")))[0]
    assert rgb(result).shape == (63, 95, 3)
    assert rgb(result).mean() == pytest.approx(smooth(64, 96).mean(), abs=2)
    assert np.ptp(rgb(result), axis=2).max() <= 1


def test_shaders_and_a_comparison(through, gpu, models):
    make("a.mp4")
    apply = Filter(models["double"], ops=gpu)
    before = gpu.draws
    assert len(frames(through("a.mp4", model=apply, compare=True))) == len(TIMES)
    assert gpu.draws >= before + len(TIMES)
    assert opened("out/a.compare.png").height == 128


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("part", [0.05, 0.5, 0.8])
def test_truncated(refusal, name, part):
    make(name, "libx264" if name == "a.mp4" else "ffv1", sound="aac")
    data = Path(name).read_bytes()
    Path(name).write_bytes(data[: int(len(data) * part)])
    assert "cannot read" in refusal(name, f"b{name}")


def test_an_interrupted_video_leaves_nothing(command, monkeypatch):
    def stop(pixels):
        if pixels[0, 0, 0] > 50:
            raise KeyboardInterrupt
        return pixels

    make("a.mp4", sound="aac")
    before = files()
    monkeypatch.setattr(Filter, "stream", lambda _: stop)
    assert command("a.mp4 -o b.mp4") == 130
    assert files() == before
