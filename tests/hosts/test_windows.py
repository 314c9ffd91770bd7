"""pixelops in real pygame and pyglet windows. PIXELOPS_FRAMES=10000 makes the test for leaks a long one."""

import os

import pytest

from tests.gl.processes import run_apart

games = pytest.mark.parametrize("game", ["pygame", "pyglet"])


@pytest.fixture
def play(display):
    return lambda scene, *arguments: run_apart(f"tests.hosts.scenes.{scene}", *arguments, **display)


@games
@pytest.mark.parametrize("compatibility", [False, True])
def test_neither_side_disturbs_the_other_in_any_state(play, game, compatibility, model):
    play("under_awkward_states", game, compatibility, model)


@pytest.mark.parametrize(("game", "samples"), [("pygame", 4), ("pyglet", 0)])
def test_a_frame_drawn_small_reaches_the_window(play, game, samples, model):
    play("whole_frames", game, samples, model)


@pytest.mark.parametrize("kind", ["pyglet", "pygame.Window", "unknown"])
def test_the_screen_follows_the_viewport(play, kind, model):
    play("viewports", kind, model)


def test_pyglet_regions_are_read_as_shown_and_written_in_place(play, model):
    play("pyglet_regions", model)


@games
def test_a_game_that_filters_every_frame_does_not_grow(play, game, model):
    play("many_frames", game, model, int(os.environ.get("PIXELOPS_FRAMES", 100)))


@games
def test_a_closed_window_is_an_error_and_a_new_one_works(play, game, model):
    play("reopening", game, model)


@games
@pytest.mark.parametrize("private_first", [True, False])
def test_a_private_context_leaves_a_window_alone(play, game, private_first, model):
    play("beside_a_private_context", game, private_first, model)


@pytest.mark.parametrize(("private_first", "scaled"), [(True, False), (False, False), (False, True)])
def test_pygame_without_opengl(play, private_first, scaled, model):
    play("plain_pygame", private_first, scaled, model)


def test_attach_survives_a_driver_that_refuses_a_query(play, model):
    play("without_the_polygon_mode_query", "pygame", model)


def test_ctrl_c_leaves_the_games_state_as_it_was(play):
    play("ctrl_c_at_every_call", "pygame")
