"""Picture kinds and metadata, from file to file through an identity model."""

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from pixelops import Filter
from pixelops.errors import PictureError
from pixelops.imaging.files import read_picture, write_picture
from tests.imaging.support import noise, noise_picture, save_deep_png, save_model

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
Tag, IFD = ExifTags.Base, ExifTags.IFD


@pytest.fixture
def identity(cpu, tmp_path):
    return Filter(save_model(tmp_path), ops=cpu)


@pytest.fixture
def through(identity, tmp_path):
    def run(picture, source="in.png", target="out.png", **options):
        picture.save(tmp_path / source, **options)
        write_picture(identity(read_picture(tmp_path / source)), tmp_path / target)
        with Image.open(tmp_path / target) as result:
            result.load()
            result.getexif().tobytes()  # reads a TIFF's tags while the file is open
        return result

    return run


def camera_exif(orientation):
    exif = Image.Exif()
    exif.update({Tag.Orientation: orientation, Tag.Artist: "Photographer"})
    exif[IFD.Exif] = {Tag.ISOSpeedRatings: 400, Tag.ExifImageWidth: 13, Tag.ExifImageHeight: 7}
    exif[IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    return exif.tobytes()


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("mode", "becomes"), [("1", "L"), ("L", "L"), ("LA", "LA"), ("RGB", "RGB"), ("RGBA", "RGBA")])
def test_modes(through, mode, becomes, suffix):
    result = through(noise_picture(mode), f"in.{suffix}", f"out.{suffix}")
    assert result.mode == becomes
    np.testing.assert_array_equal(result, noise_picture(mode).convert(becomes))


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_palette_becomes_its_colours(through, suffix):
    picture = noise_picture().quantize(16)
    np.testing.assert_array_equal(through(picture, f"in.{suffix}"), picture.convert("RGB"))


@pytest.mark.parametrize("picture", [noise_picture().quantize(16), noise_picture(), noise_picture("L")])
def test_colour_key_becomes_alpha(through, picture):
    key = picture.getpixel((3, 2))
    hidden = (np.atleast_3d(picture) == key).all(axis=2)
    np.testing.assert_array_equal(through(picture, transparency=key).getchannel("A"), np.where(hidden, 0, 255))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(through, orientation, suffix):
    picture = noise_picture()
    result = through(picture, f"in.{suffix}", exif=camera_exif(orientation))
    picture.info["exif"] = camera_exif(orientation)
    np.testing.assert_array_equal(result, ImageOps.exif_transpose(picture))
    assert Tag.Orientation not in result.getexif()


@pytest.mark.parametrize("source", ["png", "jpg", "webp", "tif"])
@pytest.mark.parametrize("target", ["png", "jpg", "webp", "tif"])
def test_profile_exif_and_dpi_are_kept(through, source, target):
    metadata = {"icc_profile": PROFILE, "exif": camera_exif(6), "dpi": (300, 300)}
    result = through(noise_picture(), f"in.{source}", f"out.{target}", **metadata)
    exif = result.getexif()
    assert result.size == (7, 13)
    assert result.info["icc_profile"] == PROFILE
    assert exif[Tag.Artist] == "Photographer"
    assert exif.get_ifd(IFD.Exif) == {Tag.ISOSpeedRatings: 400, Tag.ExifImageWidth: 7, Tag.ExifImageHeight: 13}
    assert exif.get_ifd(IFD.GPSInfo) == {ExifTags.GPS.GPSLatitudeRef: "N"}
    assert (Tag.StripOffsets in exif) == (target == "tif")
    if "webp" not in (source, target):
        assert result.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_no_dpi_is_invented(through):
    assert "dpi" not in through(noise_picture(), "in.tif").info


def test_png_gamma_is_kept(through):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (55555).to_bytes(4, "big"))
    chunks.add(b"cHRM", (31270).to_bytes(4, "big") * 8)
    assert through(noise_picture(), pnginfo=chunks).info == {"gamma": 0.55555, "chromaticity": (0.3127,) * 8}


def test_jpeg_quality_is_95(through, tmp_path):
    noise_picture().save(tmp_path / "95.jpg", quality=95)
    with Image.open(tmp_path / "95.jpg") as expected:
        assert through(noise_picture(), target="out.JPG").quantization == expected.quantization


def test_mpo_is_one_photo(through):
    more = {"format": "MPO", "save_all": True, "append_images": [noise_picture(size=(4, 4))]}
    assert through(noise_picture(), "phone.jpg", **more).size == (13, 7)


def test_the_callers_picture_is_unchanged(identity):
    picture = noise_picture()
    picture.info["exif"] = camera_exif(6)
    assert identity(picture).size == (7, 13)
    assert (picture.size, picture.getexif()[Tag.Orientation]) == ((13, 7), 6)


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (2, 3), (4, 2), (6, 4)])
def test_16_bit_png_is_refused(tmp_path, colour_type, channels):
    save_deep_png(tmp_path / "deep.png", colour_type, channels)
    with pytest.raises(PictureError, match=r"deep\.png has more than 8 bits"):
        read_picture(tmp_path / "deep.png")


def test_16_bit_tiff_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "deep.tif", noise(5, 5, 3) * np.uint16(257))
    with pytest.raises(PictureError, match="more than 8 bits"):
        read_picture(tmp_path / "deep.tif")


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tif"])
def test_several_frames_are_refused(through, suffix):
    with pytest.raises(PictureError, match="several frames"):
        through(noise_picture(), f"in.{suffix}", save_all=True, append_images=[noise_picture().rotate(180)])


def test_cmyk_is_refused(through):
    with pytest.raises(PictureError, match="CMYK"):
        through(noise_picture("CMYK"), "in.jpg")


@pytest.mark.parametrize(
    ("picture", "target", "options", "lost"),
    [
        (noise_picture("RGBA"), "out.jpg", {}, "transparency"),
        (noise_picture(), "out.bmp", {"icc_profile": PROFILE}, "profile"),
        (noise_picture(size=(16384, 1)), "out.webp", {}, "16383 pixels"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(through, tmp_path, picture, target, options, lost):
    with pytest.raises(PictureError, match=lost):
        through(picture, target=target, **options)
    assert not (tmp_path / target).exists()
