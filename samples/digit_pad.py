"""Draw a digit with the left mouse button and see it classified. Any key, or the right button, clears the pad."""

from pathlib import Path

import pygame

import pixelops

SIDE, PEN = 280, 11


def main() -> None:
    pygame.init()
    screen, pad = pygame.display.set_mode((SIDE + 300, SIDE + 40)), pygame.Surface((SIDE, SIDE))
    font, clock = pygame.Font(size=26), pygame.Clock()
    session = pixelops.InferenceSession(Path(__file__).with_name("digits.onnx"))
    session.prepare()
    chances = [0.0] * 10

    while not pygame.event.get(pygame.QUIT):
        drawn = False
        for event in pygame.event.get():
            if event.type == pygame.KEYDOWN or (event.type == pygame.MOUSEBUTTONDOWN and event.button == 3):
                pad.fill("black")
                chances = [0.0] * 10
            elif event.type == pygame.MOUSEMOTION and event.buttons[0]:
                end, drawn = pygame.Vector2(event.pos) - (20, 20), True
                for step in range(32):
                    pygame.draw.circle(pad, "white", end.lerp(end - event.rel, step / 32), PEN)
        if drawn:
            picture = pixelops.to_tensor(session.ops, pad, (28, 28), channel_order="grey")
            chances = session.run(None, {"picture": picture})[0][0].tolist()

        screen.fill("#23263a")
        screen.blit(pad, (20, 20))
        for digit, chance in enumerate(chances):
            colour, y = "#7ee8a2" if chance == max(chances) > 0 else "#8f96c4", 22 + 28 * digit
            screen.blit(font.render(str(digit), True, colour), (SIDE + 42, y + 2))
            pygame.draw.rect(screen, "#31354f", (SIDE + 64, y, 216, 20), border_radius=5)
            pygame.draw.rect(screen, colour, (SIDE + 64, y, 216 * chance, 20), border_radius=5)
        pygame.display.flip()
        clock.tick(60)


if __name__ == "__main__":
    main()
