"""Masks, state and an upscaler's alpha, for a game's textures."""

import numpy as np

from pixelops import Filter
from tests.filters.networks import save
from tests.filters.test_inputs import ECHO, FILL, PICTURE, echoes
from tests.hosts.support import assert_same, download, expected, picture, upload


def test_a_stream_of_textures_carries_state(host, attached, tmp_path):
    model = save(tmp_path, ECHO, f"{PICTURE}, float[1,3,H,W] h_in", "float[?,?,?,?] y, float[?,?,?,?] h_out")
    stream, frames = Filter(model, ops=attached).stream(), [picture(seed=seed) for seed in range(3)]
    for frame, wanted in zip(frames, echoes(frames), strict=True):
        assert_same(download(stream(upload(host, frame))), wanted)


def test_a_texture_takes_a_mask_at_once_or_in_a_job(host, attached, tmp_path):
    live, mask = (
        Filter(save(tmp_path, FILL, f"{PICTURE}, float[1,1,H,W] mask"), ops=attached),
        np.eye(10, 13, dtype=bool),
    )
    for result in live(upload(host, picture()), mask=mask), live.start(upload(host, picture()), mask=mask).result():
        assert_same(download(result), picture() * ~mask[..., None])


def test_alpha_goes_through_the_model_if_asked(host, attached, model):
    result = download(Filter(model, ops=attached, alpha="model")(upload(host, picture(4))))
    assert_same(result, expected(model, picture(4), alpha="model"))
    assert np.abs(result - expected(model, picture(4)).astype(int)).max() > 10
