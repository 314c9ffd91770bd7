"""A game drawn at half size and upscaled live. Steer with the arrow keys; the mouse moves the before/after split."""

import math
import random

import pygame

import pixelops

WIDTH, HEIGHT = SMALL = 400, 225
LARGE = 2 * WIDTH, 2 * HEIGHT


def draw_landscape(canvas: pygame.Surface, time: float) -> None:
    for y in range(HEIGHT):
        canvas.fill(pygame.Color("#2b2d6e").lerp("#ffb37a", min(y / 170, 1)), (0, y, WIDTH, 1))
    pygame.draw.aacircle(canvas, "#fff1c9", (270, 120), 34)
    for depth, colour in enumerate(("#8a5a93", "#55407c", "#26224f"), start=1):
        for x in range(WIDTH):
            place = x + 14 * depth * time + 300 * depth
            y, part = divmod(118 + 27 * depth + 14 * math.sin(place / 47) + 6 * math.sin(place / 17), 1)
            canvas.set_at((x, int(y)), pygame.Color(colour).lerp(canvas.get_at((x, int(y))), part))
            canvas.fill(colour, (x, y + 1, 1, HEIGHT))


def draw_balloon(canvas: pygame.Surface, at: pygame.Vector2) -> None:
    for side in (-1, 1):
        pygame.draw.aaline(canvas, "white", at + pygame.Vector2(13 * side, 10), at + pygame.Vector2(4 * side, 28))
    canvas.fill("#7a4a2b", (at.x - 5, at.y + 27, 11, 7))
    for radius, colour in (17, "#ff5d73"), (11, "#fff4e0"), (5, "#ff5d73"):
        pygame.draw.aacircle(canvas, colour, at, radius)


def main() -> None:
    pygame.init()
    screen, canvas = pygame.display.set_mode(LARGE), pygame.Surface(SMALL)
    font, clock = pygame.Font(size=20), pygame.Clock()
    upscale = pixelops.Filter("upscale2x")
    upscale.prepare(SMALL)
    balloon, score, split = pygame.Vector2(120, 70), 0, WIDTH
    coins = [pygame.Vector2(30 + 45 * number, random.uniform(35, 130)) for number in range(9)]

    while not pygame.event.get(pygame.QUIT):
        for event in pygame.event.get():
            split = event.pos[0] if event.type == pygame.MOUSEMOTION else split
        seconds, keys = clock.tick(60) / 1000, pygame.key.get_pressed()
        steering = pygame.Vector2(keys[pygame.K_RIGHT] - keys[pygame.K_LEFT], keys[pygame.K_DOWN] - keys[pygame.K_UP])
        balloon += 110 * seconds * steering

        draw_landscape(canvas, pygame.time.get_ticks() / 1000)
        for coin in coins:
            coin.x = (coin.x - 50 * seconds) % WIDTH
            if coin.distance_to(balloon) < 22:
                score += 1
                coin.update(WIDTH - 1, random.uniform(35, 130))
            pygame.draw.aacircle(canvas, "#ffd23f", coin, 6)
            pygame.draw.aacircle(canvas, "#b9770e", coin, 4, 1)
        draw_balloon(canvas, balloon)
        canvas.blit(font.render(f"Coins: {score}     pixels doubled", True, "white"), (8, 6))
        canvas.blit(font.render("upscale2x", True, "white"), (WIDTH - 76, 6))

        upscale(canvas, out=screen)

        screen.blit(pygame.transform.scale(canvas, LARGE), (0, 0), (0, 0, split, LARGE[1]))
        screen.fill("white", (split - 1, 0, 2, LARGE[1]))
        pygame.display.flip()


if __name__ == "__main__":
    main()
