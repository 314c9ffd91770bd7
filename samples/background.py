"""Replaces the background behind a person, given a mask model such as MediaPipe's selfie segmentation."""

import pygame
import viewer

import pixelops


def main() -> None:
    parser = viewer.parser(__doc__)
    parser.add_argument("--backdrop", help="a picture file (default: a gradient)")
    arguments = parser.parse_args()
    cut_out = pixelops.Filter(arguments.model, cutout=True)
    gradient = pygame.image.frombytes(bytes.fromhex("2b2d6e 3f8fb5 c0508a ffb37a"), (2, 2), "RGB")
    backdrop = pygame.image.load(arguments.backdrop) if arguments.backdrop else gradient

    for screen in viewer.frames(arguments.picture):
        person = cut_out(screen)
        pygame.transform.smoothscale(backdrop.convert(screen), screen.size, screen)
        screen.blit(person)


if __name__ == "__main__":
    main()
