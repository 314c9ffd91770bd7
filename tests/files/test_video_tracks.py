"""What travels beside a video's pictures, and their timing."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from pixelops.support.errors import InputError
from tests.files.ffmpeg import BURST, CLIP, TONE, burst_time, codecs, ffmpeg, played, probe, times
from tests.files.support import mp4_box

COUNTER = "-f lavfi -i \"color=s=64x48:r=25:d=6,geq=lum='20+N':cb=128:cr=128\""  # each frame shows its number


def numbers(name):
    return played(name, "yuv420p").reshape(-1, 64 * 48 * 3 // 2)[:, :64].mean(axis=1) - 20


def sound_seconds(name, before=""):
    return len(ffmpeg(f"{before} -i {name} -vn -ac 1 -ar 8000 -f s16le -")) / 16000


@pytest.mark.parametrize(
    ("made", "target", "becomes"),
    [
        ("a.mp4", "b.webm", "opus"),
        ("-ac 6 -c:a ac3 a.mkv", "b.webm", "opus"),
        ("-ac 2 -c:v mjpeg -c:a pcm_s16le a.avi", "b.mp4", "aac"),
        ("-ac 2 -c:a pcm_s16be a.vob", "b.mkv", "flac"),
        ("-ac 2 -c:a truehd -strict -2 a.mkv", "b.mp4", "aac"),
        ("-ar 22050 a.wmv", "b.mp4", "aac"),
    ],
)
def test_sound_is_converted_where_it_must_be(noted, made, target, becomes):
    ffmpeg(f"{CLIP} {TONE} -metadata:s:a language=fra {made}")
    source = made.split()[-1]
    assert f"sound becomes {becomes}." in noted(source, target)
    old, new = (probe(name, "-select_streams a")["streams"][0] for name in (source, target))
    assert (new["codec_name"], new["channels"]) == (becomes, old["channels"])
    assert sound_seconds(target) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("codec", ["ac3", "libmp3lame"])
def test_an_avis_sound_is_copied_with_its_clock(noted, codec):
    ffmpeg(f"{CLIP} {TONE} -ac 2 -c:a {codec} a.avi")
    assert "sound" not in noted("a.avi", "b.avi")
    assert sound_seconds("b.avi", "-ss 0.5") == pytest.approx(sound_seconds("a.avi", "-ss 0.5"), abs=0.1)


@pytest.mark.parametrize("target", ["b.avi", "b.mxf", "b.mp4"])
def test_pictures_that_start_late_stay_in_step(noted, target):
    ffmpeg(f"-itsoffset 0.2 {CLIP} {BURST.format(rate=48000, seconds=1.2)} -c:a pcm_s16le a.mkv")
    noted("a.mkv", target)
    assert burst_time(target) + times(target)[0] - times(target)[-1] == pytest.approx(0.4 - 1.16, abs=0.01)


@pytest.mark.parametrize(
    ("made", "target"),
    [("mov_text a.mp4", "b.mkv"), ("srt a.mkv", "b.mp4"), ("ass a.mkv", "b.webm"), ("ass a.mkv", "b.mov")],
)
def test_subtitles_are_converted(noted, made, target):
    lines = "1\n00:00:00,100 --> 00:00:00,500\nhé\n\n2\n00:00:00,600 --> 00:00:00,900\n<i>two</i>\n\n"
    Path("a.srt").write_text(lines, "utf-8")
    ffmpeg(f"{CLIP} -i a.srt -c:s {made}")
    assert "subtitle track becomes" in noted(made.split()[-1], target)
    assert ffmpeg(f"-i {target} -f srt -").decode().replace("\r", "") == lines


@pytest.mark.parametrize("target", ["b.mkv", "b.mp4", "b.ts"])
def test_a_dvds_subtitles(noted, target):
    picture = bytes.fromhex("11 11 00 00") * 2  # two fields, of one row each
    commands = bytes.fromhex("0000 0024 01 033210 04fff0 05 000007 000001 06 0004 0008 ff  0020 0024 02 ff")
    with av.open("text.mkv", "w") as container:
        stream = container.add_mux_stream("dvdsub")
        packet = av.Packet(struct.pack(">2H", 4 + len(picture + commands), 12) + picture + commands)
        packet.stream, packet.time_base, packet.pts, packet.dts, packet.duration = stream, Fraction(1, 10), 2, 2, 3
        container.mux(packet)
    ffmpeg(f"{CLIP} -copyts -i text.mkv -c:s copy a.vob")
    assert "left out" not in noted("a.vob", target)
    assert codecs(target)[1] == ("dvb_subtitle" if target == "b.ts" else "dvd_subtitle")


def test_a_track_that_has_no_place_is_named(noted):
    Path("a.srt").write_text("1\n00:00:00,100 --> 00:00:00,500\nhello\n")
    ffmpeg(f"{CLIP} {TONE} -i a.srt -c:s srt -c:a ac3 a.mkv")
    assert "subrip subtitle track is left out" in noted("a.mkv", "b.avi")
    assert codecs("b.avi") == ["h264", "ac3"]
    assert "ac3 sound is left out" in noted("a.mkv", "b.y4m")


def test_a_stream_that_starts_late_is_found(noted):
    ffmpeg(f"{CLIP.replace('d=1', 'd=12')} {TONE} -itsoffset 10.5 {TONE} -map 0 -map 1 -map 2 -c:a ac3 a.vob")
    noted("a.vob", "b.mkv")
    assert codecs("b.mkv") == ["h264", "ac3", "ac3"]
    assert len(times("b.mkv")) == 300


@pytest.mark.parametrize(("kind", "codec"), [("jpg", "mjpeg"), ("png", "png")])
def test_cover_art(noted, kind, codec):
    Image.new("RGB", (60, 90)).save(f"cover.{kind}")
    ffmpeg(f"{CLIP} -t 0.2 -attach cover.{kind} -metadata:s:t mimetype=image/{kind.replace('jpg', 'jpeg')} a.mkv")
    for source, target in (("a.mkv", "b.mkv"), ("b.mkv", "c.mp4"), ("c.mp4", "d.mkv")):
        assert "cover" not in noted(source, target)
        assert [(s["codec_name"], s["disposition"]["attached_pic"]) for s in probe(target)["streams"]][1] == (codec, 1)
    assert "cover art is left out" in noted("a.mkv", "b.webm")


def test_quicktimes_tags_chapters_and_timecode(noted):
    Path("c.txt").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=1000\ntitle=One\n")
    tags = "-metadata com.apple.quicktime.make=Apple -movflags use_metadata_tags -timecode 01:00:00:00"
    ffmpeg(f"{CLIP} -i c.txt -map_chapters 1 {tags} a.mov")
    assert noted("a.mov", "b.mov") == ""
    result = probe("b.mov", "-show_chapters")
    assert result["format"]["tags"]["com.apple.quicktime.make"] == "Apple"
    assert (result["chapters"][0]["tags"], result["streams"][0]["tags"]["timecode"]) == (
        {"title": "One"},
        "01:00:00:00",
    )
    notes = noted("a.mov", "b.avi")
    assert "chapters" in notes and "com.apple.quicktime.make" in notes


@pytest.mark.parametrize("target", ["b.mov", "b.mkv"])
@pytest.mark.parametrize("reordered", [0, 2])
def test_an_edit_list_that_cuts_out_the_middle(noted, target, reordered):
    ffmpeg(f"{COUNTER} -f lavfi -i sine=r=48000:d=6 -g 50 -qp 1 -bf {reordered} a.mov")
    data = bytearray(Path("a.mov").read_bytes())
    movie = place = data.rindex(b"moov") - 4
    for scale in (12800, 48000):
        track = data.index(b"trak", place) - 4
        place = data.index(b"edts", track) - 4
        old, first = (struct.unpack_from(">I", data, at)[0] for at in (place, place + 28))
        edits = struct.pack(">8I", 0, 2, 1000, first, 65536, 2400, first + int(3.6 * scale), 65536)
        data[place : place + old] = new = mp4_box(b"edts", mp4_box(b"elst", edits))
        for parent in (track, movie):
            struct.pack_into(">I", data, parent, struct.unpack_from(">I", data, parent)[0] + len(new) - old)
    Path("a.mov").write_bytes(data)
    assert "damaged" not in noted("a.mov", target, quality=100)
    assert numbers(target) == pytest.approx([*range(25), *range(90, 150)], abs=1.1)
    assert np.diff(times(target)) == pytest.approx([0.04] * 84, abs=0.002)
    assert sound_seconds(target) == pytest.approx(3.4, abs=0.1)


@pytest.mark.parametrize("target", ["b.mp4", "b.mkv"])
def test_a_start_that_was_trimmed_without_encoding(noted, target):
    ffmpeg(f"{COUNTER} {BURST.format(rate=48000, seconds=6).replace('0.4', '1.7')} -g 100 -qp 1 whole.mp4")
    ffmpeg("-ss 1.4 -i whole.mp4 -t 1 -c copy a.mp4")
    noted("a.mp4", target, quality=100)
    assert numbers(target) == pytest.approx(numbers("a.mp4"), abs=1.1)
    assert burst_time(target) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(("kind", "later"), [("ts", 0), ("ts", 500), ("vob", 0)])
def test_recordings_that_were_joined_play_on(noted, kind, later):
    parts = [
        ffmpeg(f"{CLIP} {TONE} -c:a ac3 -output_ts_offset {offset} -f {kind.replace('ts', 'mpegts')} -")
        for offset in (0, later)
    ]
    Path(f"a.{kind}").write_bytes(b"".join(parts))
    noted(f"a.{kind}", "b.mp4")
    assert np.diff(times("b.mp4")) == pytest.approx([0.04] * 49, abs=0.03)
    assert float(probe("b.mp4")["streams"][1]["duration"]) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("target", ["b.mp4", "b.mkv", "b.ts", "b.webm"])
def test_times_that_repeat(noted, target):
    ffmpeg(f"{CLIP} {TONE} -bf 0 -c:a ac3 -bsf setts=ts='trunc(TS/100)*100' a.mkv")
    noted("a.mkv", target)
    assert len(times(target)) == 25
    assert sound_seconds(target) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", ["mkv", "mp4", "ts", "avi", "flv"])
def test_a_hole_is_reported(noted, kind):
    ffmpeg(f"-f lavfi -i testsrc2=s=160x96:d=3 -c:v libx264 -g 25 -threads 1 a.{kind}")
    assert "damaged" not in noted(f"a.{kind}", "whole.mkv")
    data = bytearray(Path(f"a.{kind}").read_bytes())
    data[len(data) // 3 : len(data) // 3 + 4096] = bytes(4096)
    Path(f"a.{kind}").write_bytes(data)
    assert "it is damaged" in noted(f"a.{kind}", "b.mkv")


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts", "avi"])
def test_a_preview(noted, kind):
    sound = BURST.format(rate=48000, seconds=6).replace("0.4", "3.5")
    ffmpeg(f"{COUNTER} {sound} -c:v libx264 -g 30 -qp 1 -bf {0 if kind == 'avi' else 2} -c:a ac3 a.{kind}")
    assert "damaged" not in noted(f"a.{kind}", "b.mp4", start="0:03.2", duration=1, quality=100)
    assert numbers("b.mp4")[:25] == pytest.approx(np.arange(80, 105), abs=1.1)
    assert len(numbers("b.mp4")) in (25, 26)
    assert burst_time("b.mp4") == pytest.approx(0.3, abs=0.03)
    assert sound_seconds("b.mp4") == pytest.approx(1, abs=0.07)


def test_wrong_previews(through, refusal):
    ffmpeg(f"{CLIP} a.mp4")
    assert "ends before --start" in refusal("a.mp4", "b.mp4", start=5)
    for times_given in ({"start": -1}, {"start": "soon"}, {"duration": 0}, {"duration": float("nan")}):
        with pytest.raises(InputError):
            through("a.mp4", **times_given)
