"""Every kind of still picture, from file to file through an identity model."""

import io
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from pixelops import Filter
from pixelops.media import frames
from tests.files.support import (
    IFD,
    PROFILE,
    Tag,
    camera_exif,
    cmyk_profile,
    deep_noise,
    error,
    grey_profile,
    opened,
    smooth,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
pillow_heif.register_heif_opener()
PHOTO = Image.fromarray(smooth())
TAGGED = ["png", "jpg", "webp", "tif", "avif", "heic"]


def noise(mode):
    return Image.frombytes(mode, (13, 7), deep_noise(4).tobytes())


@pytest.mark.parametrize("suffix", [*TAGGED, "bmp", "gif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_each_format_stays_itself(through, suffix, mode):
    PHOTO.convert(mode).save(f"a.{suffix}")
    source, result = opened(f"a.{suffix}"), opened(through(f"a.{suffix}"))
    assert result.format == source.format
    assert error(result.convert("RGB"), source.convert("RGB")) <= (0 if suffix in ("png", "tif", "bmp", "gif") else 1.5)


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "avif", "heic"])
def test_alpha(through, suffix):
    Image.fromarray(smooth(channels=4)).save(f"a.{suffix}")
    assert error(opened(through(f"a.{suffix}")), opened(f"a.{suffix}")) < 1.5


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
def test_alpha_in_a_bmp(through, mode):
    noise(mode).save("a.png")
    assert error(opened(through(through("a.png", "b.bmp"), "c.bmp")), noise(mode).convert("RGBA")) == 0


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("mode", "becomes"), [("1", "L"), ("LA", "LA"), ("RGBA", "RGBA"), ("I;16", "I;16")])
def test_modes(through, mode, becomes, suffix):
    noise(mode).save(f"a.{suffix}")
    assert error(opened(through(f"a.{suffix}")), noise(mode).convert(becomes)) == 0


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_a_palette_becomes_its_colours(through, suffix):
    picture = noise("RGB").quantize(16)
    picture.save(f"a.{suffix}")
    assert error(opened(through(f"a.{suffix}", "b.png")), picture.convert("RGB")) == 0


@pytest.mark.parametrize("picture", [noise("RGB").quantize(16), noise("RGB"), noise("L"), noise("I;16")])
def test_a_colour_key_becomes_alpha(through, picture):
    key = picture.getpixel((3, 2))
    picture.save("a.png", transparency=key)
    alpha = imagecodecs.imread(through("a.png"))[..., -1]
    np.testing.assert_array_equal(alpha == 0, (np.atleast_3d(picture) == key).all(axis=2))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("source", "target"), [("png", "png"), ("png", "tif"), ("tif", "png"), ("tif", "tif")])
def test_16_bits(through, channels, source, target):
    pixels = deep_noise(channels).squeeze()
    if source == "png":
        imagecodecs.imwrite("a.png", pixels)
    else:
        colours, alpha = "rgb" if channels > 2 else "minisblack", [2] * (1 - channels % 2)
        tifffile.imwrite("a.tif", pixels, photometric=colours, extrasamples=alpha, compression="lzw", byteorder=">")
    read = tifffile.imread if target == "tif" else imagecodecs.imread
    np.testing.assert_array_equal(read(through(f"a.{source}", f"b.{target}")), pixels, strict=True)


def test_16_bits_through_shaders(through, gpu, models):
    imagecodecs.imwrite("a.png", deep_noise(4))
    before = gpu.draws
    assert error(imagecodecs.imread(through("a.png", model=Filter(models["identity"], ops=gpu))), deep_noise(4)) == 0
    assert gpu.draws > before


def test_tiffs_of_planes_floats_and_negatives(through):
    pixels = deep_noise(3)
    tifffile.imwrite("planes.tif", np.moveaxis(pixels, 2, 0), photometric="rgb", planarconfig="separate")
    tifffile.imwrite("floats.tif", np.float32(pixels / 65535), photometric="rgb")
    tifffile.imwrite("negative.tif", pixels[..., 0], photometric="miniswhite")
    assert error(tifffile.imread(through("planes.tif")), pixels) == 0
    assert error(tifffile.imread(through("floats.tif")), pixels / 65535) < 1e-7
    assert error(tifffile.imread(through("negative.tif")), 65535 - pixels[..., 0]) == 0


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_premultiplied_alpha_leaves_no_dark_edge(through, dtype):
    full = np.iinfo(dtype).max
    tifffile.imwrite("a.tif", np.full((4, 4, 4), full // 5, dtype), photometric="rgb", extrasamples=["assocalpha"])
    assert tifffile.imread(through("a.tif"))[0, 0].tolist() == [full, full, full, full // 5]


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_heic_and_avif_keep_their_bits_and_colour_code(through, bits):
    pixels = smooth().astype(np.uint16) << (bits - 8)
    code = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 6, "full_range_flag": 1}
    pillow_heif.encode(f"RGB;{bits}", (48, 32), pixels.tobytes(), "a.heic", bit_depth=bits, quality=100, **code)
    result = pillow_heif.open_heif(through("a.heic"), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    assert result.info["bit_depth"] == bits
    assert code.items() <= result.info["nclx_profile"].items()
    assert error(result, pixels) < 2 ** (bits - 7)

    Path("a.avif").write_bytes(imagecodecs.avif_encode(pixels, 100, bitspersample=bits, primaries=9, transfer=16))
    assert error(imagecodecs.imread(through("a.avif")), pixels) < 2 ** (bits - 7)
    assert b"colrnclx\0\x09\0\x10" in Path("out/a.avif").read_bytes()
    assert error(imagecodecs.imread(through("a.avif", "b.png")), pixels / (2**bits - 1) * 65535) < 100
    assert b"cICP\x09\x10" in through("b.png").read_bytes()


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_becomes_rgb_by_its_profile(through, suffix):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    cyan.save(f"plain.{suffix}")
    cyan.save(f"press.{suffix}", icc_profile=cmyk_profile())
    with pytest.warns(UserWarning, match="CMYK colours become RGB"):
        plain, press = opened(through(f"plain.{suffix}")), opened(through(f"press.{suffix}"))
    assert plain.getpixel((0, 0)) == pytest.approx((0, 255, 255), abs=2)
    assert press.getpixel((0, 0)) == pytest.approx((255, 255, 255), abs=2)
    assert press.info["icc_profile"][16:20] == b"RGB "


def test_a_profile_stays_only_with_the_colours_that_it_describes(through, refusal, cpu, models):
    PHOTO.convert("L").save("grey.png", icc_profile=grey_profile())
    PHOTO.save("colour.png", icc_profile=PROFILE)
    PHOTO.save("wrong.png", icc_profile=grey_profile())
    assert opened(through("grey.png", "grey.jpg")).info["icc_profile"] == grey_profile()
    assert "grey colour profile" in refusal("grey.png", "grey.webp")
    mask = opened(through("colour.png", model=Filter(models["mask"], ops=cpu)))
    assert (mask.mode, mask.info.get("icc_profile")) == ("L", None)
    with pytest.warns(UserWarning, match="not for RGB"):
        assert "icc_profile" not in opened(through("wrong.png")).info


@pytest.mark.parametrize("suffix", TAGGED)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(through, monkeypatch, orientation, suffix):
    monkeypatch.setattr(frames, "STRIP_PIXELS", 500)
    picture = PHOTO.copy()
    picture.info["exif"] = camera_exif(orientation)
    picture.save(f"a.{suffix}", exif=camera_exif(orientation), **({} if suffix == "tif" else {"quality": 95}))
    result = opened(through(f"a.{suffix}", "b.tif"))
    assert error(result, ImageOps.exif_transpose(picture)) < 2
    assert tifffile.imread("b.tif").shape[:2] == result.size[::-1]


@pytest.mark.parametrize(("source", "target"), [*zip(TAGGED, TAGGED, strict=True), ("jpg", "tif"), ("tif", "webp")])
def test_profile_exif_and_resolution_are_kept(through, source, target):
    exif = Image.Exif()
    exif.load(camera_exif(6))
    exif.update({Tag.XResolution: 300, Tag.YResolution: 150, Tag.ResolutionUnit: 2})
    PHOTO.save(f"a.{source}", icc_profile=PROFILE, exif=exif.tobytes())
    result = opened(through(f"a.{source}", f"b.{target}"))
    exif = result.getexif()
    assert (result.size, result.info["icc_profile"], exif[Tag.Artist]) == ((32, 48), PROFILE, "Photographer")
    assert exif.get(Tag.Orientation, 1) == 1
    assert exif.get_ifd(IFD.Exif) == {Tag.ISOSpeedRatings: 400, Tag.ExifImageWidth: 32, Tag.ExifImageHeight: 48}
    assert exif.get_ifd(IFD.GPSInfo) == {ExifTags.GPS.GPSLatitudeRef: "N"}
    assert (Tag.StripOffsets in exif) == (target == "tif")
    assert (exif[Tag.XResolution], exif[Tag.YResolution]) == (150, 300)


def test_dpi_and_xmp_survive_every_format(through):
    PHOTO.save("0.jpg", dpi=(300, 300), xmp=b'<x tiff:Orientation="3" rating="5"/>')
    path = "0.jpg"
    for index, suffix in enumerate([*TAGGED, "jpg"], 1):
        path = through(path, f"{index}.{suffix}")
    assert opened(path).info["dpi"] == (300, 300)
    assert opened(path).info["xmp"] == b'<x tiff:Orientation="1" rating="5"/>'
    assert error(opened(path), PHOTO.rotate(180)) < 3


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bit_colour_keeps_its_metadata(through, suffix):
    PHOTO.save("a.jpg", icc_profile=PROFILE, exif=camera_exif(), dpi=(300, 300))
    path = through(through("a.jpg", f"b.{suffix}", depth=16), f"c.{suffix}")
    result = opened(path)
    assert error(imagecodecs.imread(path), np.asarray(opened("a.jpg"), int) * 257) == 0
    assert (result.info["icc_profile"], result.info["dpi"]) == (PROFILE, pytest.approx((300, 300), abs=0.01))
    assert result.getexif().get_ifd(IFD.Exif)[Tag.ISOSpeedRatings] == 400


def test_no_metadata_is_invented(through):
    PHOTO.save("a.tif")
    assert opened(through("a.tif", "b.png")).info == {}


def test_png_gamma_and_text_are_kept(through):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (55555).to_bytes(4, "big"))
    chunks.add(b"cHRM", (31270).to_bytes(4, "big") * 8)
    chunks.add_text("Title", "猫")
    PHOTO.save("a.png", pnginfo=chunks)
    assert opened(through("a.png")).info == {"gamma": 0.55555, "chromaticity": (0.3127,) * 8, "Title": "猫"}
    with pytest.warns(UserWarning, match="JPEG has no place for its text or gamma"):
        through("a.png", "b.jpg")


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_damaged_exif_does_not_cost_the_picture(through, suffix):
    PHOTO.save(f"a.{suffix}", exif=b"Exif\0\0not a TIFF header")
    with pytest.warns(UserWarning, match="EXIF is damaged"):
        assert opened(through(f"a.{suffix}")).size == PHOTO.size


@pytest.mark.parametrize("quality", [None, 60])
def test_quality(through, quality):
    PHOTO.save("a.jpg", quality=30)
    PHOTO.save(expected := io.BytesIO(), "JPEG", quality=quality or 95)
    assert opened(through("a.jpg", quality=quality)).quantization == Image.open(expected).quantization


def test_lossless_webp_stays_lossless(through):
    noise("RGBA").save("a.webp", lossless=True, exact=True, icc_profile=PROFILE)
    assert error(opened(through("a.webp")), noise("RGBA")) == 0


def test_mpo_is_one_photo(through):
    PHOTO.save("phone.jpg", "MPO", save_all=True, append_images=[PHOTO.resize((4, 4))])
    with pytest.warns(UserWarning, match="further pictures"):
        result = opened(through("phone.jpg"))
    assert (result.format, result.size) == ("JPEG", PHOTO.size)


def test_what_a_format_cannot_hold_is_refused_before_the_work(refusal, through, double, cpu, models):
    noise("RGBA").save("alpha.png")
    noise("I;16").save("deep.png")
    PHOTO.save("profile.png", icc_profile=PROFILE)
    Image.new("RGB", (8192, 1)).save("wide.png")
    assert "JPEG cannot hold transparency" in refusal("alpha.png", "b.jpg")
    assert "transparency" in refusal("wide.png", "b.jpg", model=Filter(models["mask"], ops=cpu, cutout=True))
    assert "--depth 8" in refusal("deep.png", "b.jpg")
    assert "colour profile" in refusal("profile.png", "b.bmp")
    assert "16383" in refusal("wide.png", "b.webp", model=double)
    assert "picture" in refusal("wide.png", "b.mp4")
    assert error(opened(through("deep.png", "b.png", depth=8)), np.rint(np.asarray(noise("I;16")) / 257)) == 0


def test_alpha_that_hides_nothing_needs_no_place(through):
    PHOTO.convert("RGBA").save("a.png")
    assert error(opened(through("a.png", "b.jpg")), PHOTO) < 1


@pytest.mark.parametrize("deep_first", [False, True])
def test_a_tiff_may_mix_deep_pages_with_others(through, deep_first):
    pages = [(smooth(channels=1)[..., 0], "miniswhite"), (deep_noise(3), "rgb")][:: -1 if deep_first else 1]
    indices, palette = smooth(channels=1)[..., 0], np.uint16(np.arange(256) * [[257], [0], [0]])
    with tifffile.TiffWriter("a.tif") as file:
        for pixels, photometric in pages:
            file.write(pixels, photometric=photometric)
        file.write(indices, photometric="palette", colormap=palette)
    with tifffile.TiffFile(through("a.tif")) as file:
        found = [page.asarray() for page in file.pages]
    assert error(found[not deep_first], deep_noise(3)) == error(found[deep_first], 255 - indices) == 0
    assert error(found[2], np.dstack([indices, 0 * indices, 0 * indices])) == 0


@pytest.mark.parametrize("profile", [None, cmyk_profile()], ids=["plain", "profile"])
def test_deep_cmyk_becomes_deep_rgb(through, profile):
    inks = deep_noise(4)
    tifffile.imwrite("deep.tif", inks, photometric="separated", iccprofile=profile)
    tifffile.imwrite("shallow.tif", np.uint8(inks / 257 + 0.5), photometric="separated", iccprofile=profile)
    with pytest.warns(UserWarning, match="CMYK colours become RGB"):
        deep, shallow = (tifffile.imread(through(name)) for name in ("deep.tif", "shallow.tif"))
    assert deep.dtype == np.uint16 and (deep % 257).any()
    assert error(deep / 257, shallow) < 1


def test_a_pngs_text_is_text_whatever_its_keywords(through):
    text, chunks = {key: "words" for key in ("comment", "dpi", "gamma", "duration", "srgb")}, PngImagePlugin.PngInfo()
    for key, value in text.items():
        chunks.add_text(key, value)
    PHOTO.save("a.png", pnginfo=chunks)
    assert opened(through("a.png")).text == text


def test_a_comment_survives_as_a_pngs_text(through):
    PHOTO.save("a.jpg", comment="words")
    assert opened(through("a.jpg", "b.png")).text == {"Comment": "words"}
