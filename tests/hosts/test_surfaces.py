"""pygame surfaces, which need no window."""

import numpy as np
import pygame
import pytest

from pixelops import Filter, InputError
from tests.hosts.support import assert_same, expected, picture

FORMATS = {
    "8": (0, 8),
    "15": (0, 15),
    "16": (0, 16),
    "16 with alpha": (pygame.SRCALPHA, 16),
    "24": (0, 24),
    "24 reversed": (0, 24, (0xFF, 0xFF00, 0xFF0000, 0)),
    "32": (0, 32),
    "ARGB": (pygame.SRCALPHA, 32),
    "RGBA": (pygame.SRCALPHA, 32, (0xFF000000, 0xFF0000, 0xFF00, 0xFF)),
    "ABGR": (pygame.SRCALPHA, 32, (0xFF, 0xFF00, 0xFF0000, 0xFF000000)),
}


def surface(form, pixels):
    made = pygame.Surface(pixels.shape[1::-1], *FORMATS[form])
    if form == "8":
        made.set_palette(picture(3, (256, 1))[0].tolist())
    for y, x in np.ndindex(pixels.shape[:2]):
        made.set_at((x, y), pixels[y, x].tolist())
    return made


def pixels_of(made):
    rows = [[tuple(made.get_at((x, y))) for x in range(made.get_width())] for y in range(made.get_height())]
    return np.uint8(rows)[..., : 4 if made.get_masks()[3] else 3]


@pytest.fixture
def live(ops, model):
    return Filter(model, ops=ops)


@pytest.mark.parametrize("form", FORMATS)
def test_any_depth_and_order_of_a_subsurface(gpu, model, form):
    source = surface(form, picture(4, (17, 13)) | 32).subsurface(3, 1, 13, 10)
    live, before = Filter(model, ops=gpu), gpu.draws
    assert_same(pixels_of(live(source)), expected(model, pixels_of(source)))
    assert gpu.draws > before


def test_a_colour_key_becomes_alpha_and_overall_alpha_is_kept(live, model):
    pixels = picture(4)
    pixels[..., 3], pixels[:5, :6] = 255, (255, 0, 255, 0)
    source = surface("24", pixels)
    source.set_colorkey((255, 0, 255))
    source.set_alpha(99)
    result, wanted = live(source), expected(model, pixels)
    assert result.get_alpha() == 99
    assert_same(pixels_of(result)[..., 3], wanted[..., 3])
    assert_same(pixels_of(result)[wanted[..., 3] > 0], wanted[wanted[..., 3] > 0])


def test_a_target_is_replaced_and_not_blended_with(live, model):
    page = surface("ABGR", picture(4, (30, 24), seed=1))
    target, wanted = page.subsurface(2, 3, 26, 20), pixels_of(page)
    wanted[3:23, 2:28] = expected(model, picture(4))
    assert live(surface("ARGB", picture(4)), out=target) is target
    assert_same(pixels_of(page), wanted)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("whole", [False, True])
def test_a_locked_target_gets_what_any_other_would(cpu, model, form, whole):
    live, pages = Filter(model, ops=cpu), [surface(form, picture(4, (30, 24), seed=1)) for _ in range(2)]
    targets = [page.subsurface(2, 3, 26, 20) for page in pages]
    locked = pages[0] if whole else targets[0]
    locked.lock()
    for target in targets:
        live(surface("ARGB", picture(4)), out=target)
    assert locked.get_locked()
    assert_same(pixels_of(pages[0]), pixels_of(pages[1]), levels=0)


def test_a_job_captures_its_surface(live, model):
    source = surface("32", picture())
    job = live.start(source)
    source.fill("black")
    assert not job.step(0)
    assert_same(pixels_of(job.result()), expected(model, picture()))


def test_an_empty_surface_is_refused(live):
    with pytest.raises(InputError, match="at least one pixel"):
        live(pygame.Surface((0, 4)))
