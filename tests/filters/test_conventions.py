"""Each model here brightens red and darkens blue, in its own conventions."""

import numpy as np
import pytest
from PIL import Image

from pixelops import Filter
from pixelops.support.errors import InputError, ModelError
from tests.filters.networks import baked, distance, ints, photo, save

pytestmark = pytest.mark.filterwarnings("ignore:.*probe picture")

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
RANGES = {"0..1": (1, 0), "0..255": (255, 0), "-1..1": (2, -1), "imagenet": (1 / DEVIATION, -MEAN / DEVIATION)}
POWERS = np.array([0.6, 1, 1.5])


def channels(name, values):
    numbers = ",".join(f"{value:.9f}" for value in np.broadcast_to(values, 3))
    return f"{name} = Constant<value=float[3,1,1] {{{numbers}}}>()"


def toned(source="0..1", result="0..1", powers=POWERS):
    names = "in_gain", "in_offset", "out_gain", "out_offset", "power", "low", "high"
    constants = " ".join(map(channels, names, (*RANGES[source], *RANGES[result], powers, 0, 1)))
    return f"""{constants} a = Sub(x, in_offset) b = Div(a, in_gain) c = Max(b, low) d = Min(c, high)
        e = Pow(d, power) f = Mul(e, out_gain) y = Add(f, out_offset)"""


def is_toned(result):
    return distance(result, (photo() / 255) ** POWERS * 255) <= 0.7


@pytest.mark.parametrize(
    ("source", "result"),
    [("0..1", "0..1"), ("0..255", "0..255"), ("0..1", "0..255"), ("0..1", "-1..1"), ("0..255", "0..1")],
)
def test_the_probe_overrules_a_range_that_it_refutes(cpu, tmp_path, source, result):
    # A model that takes bytes but gives 0..1 is caught by its flat result, which a power below 1 would lift.
    powers = np.maximum(POWERS, 1) if (source, result) == ("0..255", "0..1") else POWERS
    body = toned(source, result, powers)
    if source == result == "0..255":
        body = "k = Constant<value_float=255.0>() y = Sub(k, x)"
    apply = Filter(save(tmp_path, body), ops=cpu)
    expected = 255 - photo() if "Pow" not in body else (photo() / 255) ** powers * 255
    assert distance(apply(photo()), expected) <= 0.51
    for found in (source, result):
        assert f"{found} ({'assumed' if found == '0..1' else 'probed'})" in apply.summary
    assert "\n" not in apply.summary


@pytest.mark.parametrize("result", RANGES)
@pytest.mark.parametrize("source", RANGES)
def test_flags_give_the_ranges(cpu, tmp_path, source, result):
    assert is_toned(
        Filter(save(tmp_path, toned(source, result)), ops=cpu, input_range=source, output_range=result)(photo())
    )


def test_mean_and_deviation_of_bytes_and_bgr_in_shaders(gpu, tmp_path):
    model = save(tmp_path, toned("imagenet", "0..255", POWERS[::-1]))
    statistics = "/".join(",".join(map(str, 255 * values)) for values in (MEAN, DEVIATION))
    assert is_toned(Filter(model, ops=gpu, input_range=statistics, channel_order="bgr")(photo()))


def test_metadata_comes_after_flags_and_before_guesses(cpu, tmp_path):
    metadata = {"Image.NominalPixelRange": "Normalized_1_1", "Image.BitmapPixelFormat": "Bgr8"}
    apply = Filter(save(tmp_path, toned("-1..1", "-1..1", POWERS[::-1]), **metadata), ops=cpu)
    assert is_toned(apply(photo()))
    assert "-1..1 (metadata)" in apply.summary and "BGR (metadata)" in apply.summary
    flags = {"input_range": "0..1", "output_range": "0..1", "channel_order": "rgb"}
    assert is_toned(Filter(save(tmp_path, toned(), **metadata), ops=cpu, **flags)(photo()))


def test_flags_leave_built_in_models_alone(cpu, tmp_path):
    chain = Filter([save(tmp_path, "y = Identity(x)"), "edges"], ops=cpu, input_range="0..255", output_range="0..255")
    assert distance(chain(photo()), Filter("edges", ops=cpu)(photo())) <= 1


def test_a_final_tanh_alone_does_not_overrule(cpu, tmp_path):
    assert distance(Filter(save(tmp_path, "y = Tanh(x)"), ops=cpu)(photo()), np.tanh(photo() / 255) * 255) <= 0.51


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        ("k = Constant<value_float=9000.0>() y = Add(x, k)", {}),
        ("y = Sub(x, x)", {}),
        ("t = Sub(x, x) y = Div(t, t)", {}),
        (toned("0..1", "0..255"), {"input_range": "0..1", "output_range": "0..1"}),
    ],
)
def test_no_sane_picture_stops_and_names_the_flags(cpu, tmp_path, body, flags):
    with pytest.raises(ModelError, match=r"net\.onnx.*--input-range and --output-range"):
        Filter(save(tmp_path, body), ops=cpu, **flags)


@pytest.mark.parametrize("text", ["", "1..1", "0..1..2", "a..b", "0.5", "0.5/0", "1,2/3", "nan..1", 255])
def test_a_wrong_range_is_refused(cpu, tmp_path, text):
    with pytest.raises(InputError, match="--input-range takes"):
        Filter(save(tmp_path, toned()), ops=cpu, input_range=text)


TO_LAST, TO_FIRST = "Transpose<perm=[0,2,3,1]>", "Transpose<perm=[0,3,1,2]>"
BYTES_OUT = "r = Round(z) out = Cast<to=2>(r)"


@pytest.mark.parametrize(
    ("source", "before", "after", "result"),
    [
        ("float[N,H,W,3]", f"x = {TO_FIRST}(in)", f"out = {TO_LAST}(z)", "float[N,H,W,3]"),
        ("float[1,8,8,3]", f"x = {TO_FIRST}(in)", "out = Identity(z)", "float[1,3,8,8]"),
        ("float[4,3,8,8]", "x = Identity(in)", f"out = {TO_LAST}(z)", "float[?,?,?,?]"),
        ("float[?,?,?,?]", f"x = {TO_FIRST}(in)", f"out = {TO_LAST}(z)", "float[?,?,?,?]"),
        ("float[3,H,W]", "x = Identity(in)", "out = Identity(z)", "float[3,H,W]"),
        ("float16[1,3,H,W]", "x = Cast<to=1>(in)", "out = Cast<to=10>(z)", "float16[1,3,H,W]"),
        ("uint8[1,3,H,W]", "x = Cast<to=1>(in)", BYTES_OUT, "uint8[1,3,H,W]"),
    ],
)
def test_layouts_and_types_at_either_end(ops, tmp_path, source, before, after, result):
    body = toned(*["0..255" if "uint8" in source else "0..1"] * 2).replace("y = ", "z = ")
    assert is_toned(
        Filter(save(tmp_path, f"{before} {body} {after}", f"{source} in", f"{result} out"), ops=ops)(photo())
    )


def test_several_pictures_need_a_choice(cpu, tmp_path):
    body = f"{toned()} other = Relu(x) score = ReduceMean(x)"
    model = save(tmp_path, body, result="float[?,?,?,?] other, float[?,?,?,?] score, float[?,?,?,?] y")
    with pytest.raises(InputError, match=r"\['other', 'y'\].*--model-output"):
        Filter(model, ops=cpu)
    assert is_toned(Filter(model, ops=cpu, model_output="y")(photo()))
    with pytest.raises(InputError, match="--model-output takes"):
        Filter(save(tmp_path, toned()), ops=cpu, model_output="typo")


def test_a_model_that_colours_grey_gives_colour(cpu, tmp_path):
    apply, grey = Filter(save(tmp_path, toned(), "float[1,1,H,W] x"), ops=cpu), photo()[..., 0]
    assert distance(apply(grey), (grey[..., None] / 255) ** POWERS * 255) <= 0.51
    assert apply(np.dstack([grey, grey])).shape == apply.result_shape((75, 101, 2)) == (75, 101, 4)


MASKS = {
    "plain": ("y = ReduceMean<axes=[1]>(x)", "float[1,3,H,W] x"),
    "no channel axis": ("y = ReduceMean<axes=[1], keepdims=0>(x)", "float[1,3,H,W] x"),
    "bytes": ("k = Constant<value_float=255.0>() t = ReduceMean<axes=[1]>(x) y = Mul(t, k)", "float[1,3,H,W] x"),
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_is_grey_or_a_cutout(cpu, tmp_path, kind):
    model, mask = save(tmp_path, *MASKS[kind]), photo().mean(axis=2)
    assert distance(Filter(model, ops=cpu)(photo())[..., 0], mask) <= 0.51
    assert Filter(model, ops=cpu)(Image.fromarray(photo())).mode == "L"
    for options in ({}, {"memory": 0.1}):
        apply = Filter(model, ops=cpu, cutout=True, **options)
        assert distance(apply(photo()), np.dstack([photo(), mask])) <= 0.51
        for alpha in (100, 255):
            pixels = np.dstack([photo(), np.full_like(photo()[..., 0], alpha)])
            assert distance(apply(pixels), np.dstack([photo(), np.minimum(mask, alpha)])) <= 0.51


@pytest.mark.parametrize("memory", [512, 0.3])
def test_a_mask_of_baked_size_is_resized_to_and_from(ops, tmp_path, memory):
    model = save(tmp_path, f"{baked(24, ints('red', 0))} y = Gather<axis=1>(fixed, red)", "float[1,3,24,24] x")
    small = Image.fromarray(np.float32(photo()[..., 0])).resize((24, 24), Image.Resampling.BICUBIC)
    expected = Image.fromarray(np.clip(small, 0, 255)).resize((101, 75), Image.Resampling.BICUBIC)
    result = Filter(model, ops=ops, cutout=True, memory=memory)(photo())
    assert distance(result, np.dstack([photo(), np.clip(expected, 0, 255)])) <= 0.52


def test_cutout_needs_a_mask(cpu):
    with pytest.raises(InputError, match="--cutout needs"):
        Filter("blur", ops=cpu, cutout=True)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"body": "y = Flatten(x)"}, "none of its outputs"),
        ({"body": "y = Add(x, z)", "source": "float[1,3,H,W] x, float[1,3,H,W] z"}, "'z' has no value"),
        ({"body": "y = Relu(x)", "source": "float[1,5,H,W] x"}, "no grey or RGB picture"),
        ({"body": baked(5, "y = Relu(fixed)")}, "Reshape"),
    ],
)
def test_other_models_are_refused(cpu, tmp_path, model, cause):
    with pytest.raises(ModelError, match=rf"net\.onnx cannot be a filter.*{cause}"):
        Filter(save(tmp_path, **model), ops=cpu)
