"""The command line and the window that the camera samples share."""

import argparse
from collections.abc import Iterator

import pygame
import pygame.camera


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("model", help="an .onnx file")
    arguments.add_argument("picture", nargs="?", help="a picture file (default: the first camera)")
    return arguments


def frames(path: str | None) -> Iterator[pygame.Surface]:
    """The window, holding a fresh frame each time, until it is closed. What is drawn on it is then shown."""
    pygame.init()
    if path:
        picture = pygame.image.load(path)
        picture = pygame.transform.smoothscale_by(picture.convert(32), min(1, 900 / max(picture.size)))
    else:
        pygame.camera.init()
        if not (cameras := pygame.camera.list_cameras()):
            raise SystemExit("There is no camera. Give a picture file.")
        camera = pygame.camera.Camera(cameras[0], (640, 480))
        camera.start()
        picture = camera.get_image()
    screen, clock = pygame.display.set_mode(picture.size), pygame.Clock()
    while not any(event.type == pygame.QUIT for event in pygame.event.get()):
        screen.blit(picture if path else camera.get_image())
        yield screen
        pygame.display.flip()
        clock.tick(30)
