"""A picture's metadata is kept and still true, or is named as left out."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, IptcImagePlugin, PngImagePlugin

from tests.files.support import IFD, Tag, deep_noise, error, opened, smooth

IPTC = b"\x1c\x02\x74\x00\x0c(c) Examples"


def save_jpeg(name, segments=(), trailer=b"", **options):
    Image.fromarray(smooth()).save(data := io.BytesIO(), "JPEG", **options)
    added = b"".join(struct.pack(">BBH", 0xFF, 0xE0 + number, len(body) + 2) + body for number, body in segments)
    Path(name).write_bytes(data.getvalue()[:20] + added + data.getvalue()[20:] + trailer)


def resource(number, data):
    return struct.pack(">4sHHI", b"8BIM", number, 0, len(data)) + data + bytes(len(data) % 2)


def test_iptc(noted):
    save_jpeg("a.jpg", [(13, b"Photoshop 3.0\0" + resource(0x404, IPTC) + resource(2000, b"path"))])
    assert noted("a.jpg", "b.tif") == "a.jpg: left out: its Photoshop paths."
    assert noted("b.tif", "c.jpg") == ""
    assert IptcImagePlugin.getiptcinfo(opened("c.jpg")) == {(2, 116): b"(c) Examples"}
    assert "PNG has no place for its IPTC" in noted("c.jpg", "d.png")
    tifffile.imwrite("e.tif", smooth(), extratags=[(34377, "B", 30, resource(0x404, IPTC))])
    assert noted("e.tif", "f.jpg") == ""
    assert IPTC in Path("f.jpg").read_bytes()


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "heic", "jxl"])
def test_a_maker_note_still_finds_its_values(noted, double, order, suffix):
    def directory(*entries):
        return (
            struct.pack(f"{order}H", len(entries))
            + b"".join(struct.pack(f"{order}HHII", *e) for e in entries)
            + bytes(4)
        )

    lens, start = b"EF 50mm f/1.8 II\0\0", (b"II*\0\x08\0\0\0" if order == "<" else b"MM\0*\0\0\0\x08")
    tags = (start + directory((Tag.Make, 2, 6, 38), (IFD.Exif, 4, 1, 200)) + b"Canon\0").ljust(200, b"\0")
    tags += directory((Tag.MakerNote, 7, 36, 218)) + directory((0x95, 2, len(lens), 236)) + lens
    save_jpeg("a.jpg", exif=b"Exif\0\0" + tags)
    assert noted("a.jpg", f"b.{suffix}", double) == noted(f"b.{suffix}", "c.jpg") == ""
    result = opened("c.jpg")
    note, data = result.getexif().get_ifd(IFD.Exif)[Tag.MakerNote], result.info["exif"][6:]
    assert (data[:2], result.getexif()[Tag.Make]) == (start[:2], "Canon")
    assert data[struct.unpack_from(f"{order}I", note, 10)[0] :].startswith(lens)
    assert "no place for its maker note" in noted("a.jpg", "d.tif")


def test_a_gain_map_and_a_motion_video_are_named_and_no_longer_listed(noted, double):
    save_jpeg("gain.jpg")
    xmp = (
        b'<rdf:Description xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" xmlns:C="http://ns.google.com/photos/1.0/'
        b'container/" g:Version="1.0" GCamera:MotionPhoto="1" xmp:Rating="5" GPano:FullPanoWidthPixels="48">'
        b'<C:Directory><rdf:Seq><C:Item Item:Semantic="GainMap"/></rdf:Seq></C:Directory></rdf:Description>'
    )
    save_jpeg("a.jpg", xmp=xmp, trailer=Path("gain.jpg").read_bytes() + b"\0\0\0\x18ftypmp42")
    notes = noted("a.jpg", "b.jpg", double)
    assert "gain map" in notes and "motion video" in notes
    assert (
        opened("b.jpg")
        .info["xmp"]
        .endswith(b'container/" xmp:Rating="5" GPano:FullPanoWidthPixels="96"></rdf:Description>')
    )


def test_what_is_not_known_is_named(noted):
    save_jpeg("a.jpg", [(7, b"Maker\0data")], b"more", progressive=True)
    assert noted("a.jpg", "b.jpg") == "a.jpg: left out: its APP7 Maker segment, trailing data."
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"caBX", b"data")
    Image.fromarray(smooth()).save("a.png", pnginfo=chunks)
    assert noted("a.png", "b.png") == "a.png: left out: its caBX chunk."
    Image.fromarray(smooth()).save("a.webp", xmp=b"<x/>")
    Path("a.webp").write_bytes(Path("a.webp").read_bytes().replace(b"XMP ", b"C2PA"))
    assert noted("a.webp", "b.webp") == "a.webp: left out: its C2PA chunk."


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("colours", "kinds"), [(3, [0]), (3, [0, 2]), (3, [2, 0, 0]), (1, [0]), (1, [0, 0, 0])])
def test_spare_channels_are_not_alpha(noted, dtype, colours, kinds):
    pixels = deep_noise(colours + len(kinds)).astype(dtype)
    tifffile.imwrite("a.tif", pixels, photometric="rgb" if colours == 3 else "minisblack", extrasamples=kinds)
    assert noted("a.tif", "b.tif") == "a.tif: left out: its spare channels."
    kept = [*range(colours), *(colours + place for place, kind in enumerate(kinds) if kind)]
    assert error(tifffile.imread("b.tif"), pixels[..., kept]) == 0


@pytest.mark.parametrize("by_centres", [False, True])
@pytest.mark.parametrize("by_matrix", [False, True])
def test_a_map_covers_the_same_ground(noted, double, by_centres, by_matrix):
    tags = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (4, 4, 0, 540, 860, 0))]
    tags = [(34264, "d", 16, (10, 0, 0, 500, 0, -10, 0, 900, *[0] * 7, 1))] if by_matrix else tags
    tifffile.imwrite("a.tif", smooth(), extratags=[*tags, (34735, "H", 8, (1, 1, 0, 1, 1025, 0, 1, 1 + by_centres))])
    assert noted("a.tif", "b.tif", double) == ""
    with tifffile.TiffFile("b.tif") as file:
        found = {tag.code: tag.value for tag in file.pages[0].tags}
    step, west = (found[34264][0], found[34264][3]) if by_matrix else (found[33550][0], 540 - 5 * found[33922][0])
    assert (step, west) == (5, 497.5 if by_centres else 500)
    assert "no place for its geographic position" in noted("a.tif", "b.png")


def test_a_microscopes_scale(noted, double):
    tifffile.imwrite("a.tif", smooth()[..., 0], ome=True, metadata={"PhysicalSizeX": 0.5})
    noted("a.tif", "b.tif", double)
    with tifffile.TiffFile("b.tif") as file:
        assert file.series[0].shape == (64, 96)
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata
