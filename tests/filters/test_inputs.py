"""Models that take more than one picture: numbers, masks, noise and state."""

import pickle

import numpy as np
import pytest
from PIL import Image

from pixelops import Filter
from pixelops.cli.main import main
from pixelops.gl.texture import Texture
from pixelops.support.errors import InputError, ModelError
from tests.filters.networks import baked, distance, ints, photo, save

PICTURE = "float[1,3,H,W] x"
BLURRED = "AveragePool<kernel_shape=[5,5], pads=[2,2,2,2]>"
FILL = "one = Constant<value_float=1.0>() keep = Sub(one, mask) y = Mul(x, keep)"
ECHO = "y = Mean(x, h_in) h_out = Identity(y)"


def hole(height=75, width=101):
    mask = np.zeros((height, width), np.uint8)
    mask[20:50, 30:80] = 255
    return mask


def filled(pixels):
    return pixels * (hole()[..., None] == 0)


@pytest.mark.parametrize("declared", ["float", "float[1]", "float[1,1,1,1]", "float[N,1,H,W]", "float[1,3,H,W]"])
@pytest.mark.parametrize("value", [0.5, "0.5"])
def test_a_number_takes_the_form_that_is_declared(cpu, tmp_path, declared, value):
    model = save(tmp_path, "y = Mul(x, gain)", f"{declared} gain, {PICTURE}")
    assert distance(Filter(model, ops=cpu, inputs={"gain": value}, tile=40)(photo()), photo() / 2) <= 0.5


def test_numbers_through_the_command_may_set_the_size(tmp_path):
    body = "t = Resize(x, , scales) k = Cast<to=1>(count) y = Div(t, k)"
    model = save(tmp_path, body, f"{PICTURE}, float[4] scales, int64 count")
    Image.fromarray(photo()).save(tmp_path / "in.png")
    words = [
        tmp_path / "in.png",
        "-m",
        model,
        "-o",
        tmp_path / "out.png",
        "--input",
        "scales=1,1,2,2",
        "--input=count=2",
    ]
    assert main(["filter", *map(str, words), "--device", "cpu"]) == 0
    assert distance(Image.open(tmp_path / "out.png"), photo().repeat(2, 0).repeat(2, 1) / 2) <= 0.5


def test_a_spare_channel_is_a_level_or_the_mask(ops, tmp_path):
    body = f"{ints('sizes', 3, 1)} x, mask = Split<axis=1>(both, sizes) {FILL}"
    model = save(tmp_path, body, "float[1,4,H,W] both")
    assert distance(Filter(model, ops=ops, inputs={"sigma": 0.25})(photo()), photo() * 0.75) <= 0.5
    assert distance(Filter(model, ops=ops)(photo(), mask=hole()), filled(photo())) == 0
    with pytest.raises(InputError, match=r"--mask.*--input both=VALUE"):
        Filter(model, ops=ops)(photo())


def test_noise_is_gaussian_and_the_same_in_tiles(ops, tmp_path):
    model = save(
        tmp_path, "k = Constant<value_float=0.05>() n = Mul(z, k) y = Add(x, n)", f"{PICTURE}, float[1,1,H,W] z"
    )
    grey = np.full((75, 101, 3), 0.5, np.float32)
    whole, tiled = (Filter(model, ops=ops, inputs={"z": "noise"}, tile=tile)(grey) for tile in (None, 40))
    assert whole.std() == pytest.approx(0.05, rel=0.05) and distance(whole, tiled) < 1e-6


def test_a_second_picture_lies_over_the_first_or_has_a_size_of_its_own(cpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(other := photo()[::-1]).save("other.png")
    guided = Filter(
        save(tmp_path, "y = Mean(x, g)", f"{PICTURE}, float[1,3,H,W] g"),
        device="cpu",
        inputs={"g": "other.png"},
        tile=30,
    )
    monkeypatch.chdir("/")
    assert distance(pickle.loads(pickle.dumps(guided))(photo()), photo() / 2 + other / 2) <= 0.5
    styled = save(tmp_path, "m = GlobalAveragePool(s) y = Mean(x, m)", f"{PICTURE}, float[1,3,SH,SW] s")
    result = Filter(styled, ops=cpu, inputs={"s": Image.new("RGB", (9, 7), (200, 100, 0))}, tile=30)(photo())
    assert distance(result, photo() / 2 + (100, 50, 0)) <= 0.5


@pytest.mark.parametrize("options", [{}, {"tile": 24}, {"memory": 0.2}])
def test_a_mask_is_cut_into_the_same_tiles(ops, cpu, tmp_path, options):
    body = f"soft = {BLURRED}(mask) {FILL.replace('mask)', 'soft)')}"
    model = save(tmp_path, body, f"float[1,1,H,W] mask, {PICTURE}")
    result = Filter(model, ops=ops, **options)(photo(), mask=hole())
    assert distance(result, Filter(model, ops=cpu, mask=hole())(photo())) <= 1
    assert result[22:48, 32:78].max() == 0 and distance(result[:18], photo()[:18]) == 0


def test_a_mask_counts_however_it_was_saved(cpu, tmp_path):
    apply = Filter(save(tmp_path, FILL, f"{PICTURE}, float[1,1,H,W] mask"), ops=cpu)
    mask, blank = hole(), np.zeros_like(hole())
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(mask)).save(tmp_path / "turned.png", exif=exif)
    kinds = [mask > 0, mask // 255, mask / 255, mask.astype(np.uint16) * 257, tmp_path / "turned.png"]
    kinds += [Image.fromarray(mask).convert(mode) for mode in ("1", "P", "RGB", "RGBA")]
    kinds += [np.dstack(bands) for bands in ([mask, blank, blank], [blank, mask], [blank + 255, mask])]
    for kind in kinds:
        assert distance(apply(photo(), mask=kind), filled(photo())) == 0
    assert distance(apply.start(photo(), mask=mask).result(), filled(photo())) == 0


def test_a_recipe_turns_the_mask_round_and_a_chain_enlarges_it(cpu, tmp_path):
    model = save(tmp_path, "y = Mul(x, mask)", f"{PICTURE}, float[1,1,H,W] mask")
    (tmp_path / "net.recipe.toml").write_text('version = 1\nmask = "keep"\ninput_range = "0..1"\noutput_range = "0..1"')
    result = Filter(["pixel-art", model], ops=cpu)(photo(), mask=hole())
    assert result[42:98, 62:158].max() == 0 < result[:38].mean()


def test_an_inpainter_of_fixed_size_changes_only_what_is_masked(ops, tmp_path):
    body = baked(32, f"m = GlobalAveragePool(x,) {FILL}".replace("(x,)", "(fixed)").replace("y =", "rest ="))
    model = save(
        tmp_path,
        f"{body} r = ReduceMean<axes=[3]>(fixed) z = Sub(r, r) w = Add(z, one) p = Mul(mask, w) y = Add(rest, p)",
        "float[1,3,32,32] x, float[1,1,32,32] mask",
    )
    result = Filter(model, ops=ops)(photo(), mask=hole())
    assert result[26:44, 36:74].min() >= 254 and distance(filled(result), filled(photo())) == 0


def test_an_inpainter_of_bytes_leaves_sixteen_bits_outside_the_mask(cpu, tmp_path):
    body = "white = Cast<to=9>(mask) y = Where(white, mask, x)"
    model = save(tmp_path, body, "uint8[1,3,H,W] x, uint8[1,1,H,W] mask", "uint8[1,3,H,W] y")
    pixels = np.random.default_rng(0).integers(0, 2**16, (75, 101, 3), np.uint16)
    result = Filter(model, ops=cpu)(pixels, mask=hole())
    assert distance(filled(result), filled(pixels)) == 0 and result[20:50, 30:80].min() > 65000


def echoes(frames):
    before = 0
    for frame in frames:
        yield (before := (frame + before) / 2)


@pytest.mark.parametrize("declared", ["float[1,3,H,W]", "float[?,?,?,?]"])
@pytest.mark.parametrize("body", [ECHO, "j = Concat<axis=0>(x, h_in) y = ReduceMean<axes=[0]>(j) h_out = Identity(y)"])
def test_a_stream_carries_state_and_a_call_does_not(ops, tmp_path, body, declared):
    model = save(tmp_path, body, f"{PICTURE}, {declared} h_in", "float[?,?,?,?] y, float[?,?,?,?] h_out")
    apply, frames = Filter(model, ops=ops, tile=16), [photo(), photo()[::-1], photo()[:, ::-1]]
    first, second = apply.stream(), apply.stream()
    for frame, expected in zip(frames, echoes(frames), strict=True):
        assert distance(first(frame), expected) <= 0.51
        assert distance(apply(frame), frame / 2) <= 0.5
        with pytest.raises(InputError):
            first(frame * 2.0)
        assert distance(second(frame), expected) <= 0.51
    assert distance(first(photo(9, 9)), photo(9, 9) / 2) <= 0.5  # another size starts afresh
    second.reset()
    assert distance(second(photo()), photo() / 2) <= 0.5


def test_state_stays_on_the_gpu(gpu, tmp_path, monkeypatch):
    body = "y = Mean(x, memory) later = Neg(y) next = Neg(later)"
    model = save(tmp_path, body, f"{PICTURE}, float[1,3,H,W] memory", "float[?,?,?,?] next, float[?,?,?,?] y")
    stream, crossings = Filter(model, ops=gpu, state={"memory": "next"}).stream(), []
    for _ in range(3):
        stream(photo())

    def noting(method):
        return lambda texture, *rest: crossings.append(texture.spec.bytes) or method(texture, *rest)

    for name in ("write", "read"):
        monkeypatch.setattr(Texture, name, noting(getattr(Texture, name)))
    assert distance(stream(photo()), photo() * (15 / 16)) <= 0.51
    assert len([size for size in crossings if size > 4096]) == 2  # the frame and its result


def test_an_animation_carries_state(cpu, tmp_path):
    model = save(tmp_path, ECHO, f"{PICTURE}, float[1,3,H,W] h_in", "float[?,?,?,?] y, float[?,?,?,?] h_out")
    first, second = (Image.new("RGB", (9, 8), (level,) * 3) for level in (200, 100))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second], duration=50)
    result = Filter(model, ops=cpu)(Image.open(tmp_path / "a.png"))
    result.seek(1)
    assert result.getpixel((0, 0))[:3] == (100, 100, 100)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({}, ModelError, "--input gain=VALUE"),
        ({"inputs": {"gain": 1, "gian": 1}}, InputError, r"one of \['gain', 'mask'\], not 'gian'"),
        ({"inputs": {"gain": "much"}}, InputError, "--input gain takes a number"),
        ({"inputs": {"gain": np.nan}}, InputError, "--input gain takes a number"),
        ({"inputs": {"gain": "1,2"}}, ModelError, "'gain' expects"),
        ({"inputs": ["gain"]}, InputError, "NAME=VALUE"),
        ({"state": {"gain": "z"}}, InputError, r"outputs \['y'\], not 'z'"),
        ({"inputs": {"gain": 1}}, InputError, "needs a mask"),
        ({"inputs": {"gain": 1}, "mask": hole(70)}, InputError, "mask is 101x70, but the picture is 101x75"),
        ({"inputs": {"gain": 1}, "mask": 3}, InputError, "the mask as a PIL image"),
        ({"inputs": {"gain": 1}, "average": True}, InputError, "--average"),
    ],
)
def test_what_is_missing_or_wrong_is_named(cpu, tmp_path, options, error, cause):
    body = f"{FILL.replace('y =', 't =')} y = Mul(t, gain)"
    with pytest.raises(error, match=cause):
        Filter(save(tmp_path, body, f"{PICTURE}, float[1] gain, float[1,1,H,W] mask"), ops=cpu, **options)(photo())


def test_a_mask_that_no_model_takes_is_refused(cpu):
    with pytest.raises(InputError, match="--mask needs a model"):
        Filter("blur", ops=cpu)(photo(), mask=hole())
