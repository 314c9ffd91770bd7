"""Finds everyday objects with a YOLOX model trained on COCO, such as yolox-nano."""

import numpy as np
import pygame
import viewer

import pixelops

NAMES = """person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie suitcase
    frisbee skis snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard tennis_racket bottle
    wine_glass cup fork knife spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair
    couch potted_plant bed dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush""".split()  # noqa: SIM905


class Detector:
    def __init__(self, model: str) -> None:
        self.session = pixelops.InferenceSession(model)
        self.session.prepare()
        (self.input,) = self.session.get_inputs()
        height, width = self.input.shape[2:]
        self.size = width, height
        # Each row of the output belongs to one cell of one of three grids.
        cells = [(x, y, side) for side in (8, 16, 32) for y, x in np.ndindex(height // side, width // side)]
        self.cells, self.sides = map(self.session.ops.tensor, np.hsplit(np.float32(cells), [2]))

    def __call__(self, picture: pygame.Surface) -> list[tuple[int, float, pygame.FRect]]:
        """The class, score and box of each object."""
        ops = self.session.ops
        x = pixelops.to_tensor(ops, picture, self.size, letterbox=114 / 255, range="0..255", channel_order="bgr")
        (rows,) = self.session.run_tensors(None, {self.input.name: x})
        offsets, sizes, presence, classes = ops.split(rows, [2, 2, 1, len(NAMES)], axis=2)
        boxes = ops.mul(ops.concat(ops.add(offsets, self.cells), ops.exp(sizes), axis=2), self.sides).numpy()
        scores = ops.transpose(ops.mul(presence, classes), perm=[0, 2, 1]).numpy()
        kept = ops.non_max_suppression(boxes, scores, 20, 0.45, 0.35, center_point_box=1).numpy()

        left, top, width, _ = pixelops.letterbox_area(picture.size, self.size)
        places = (boxes[0] - (left, top, 0, 0)) * picture.width / width
        places[:, :2] -= places[:, 2:] / 2
        return [(kind, scores[0, kind, row], pygame.FRect(places[row].tolist())) for _, kind, row in kept]


def main() -> None:
    arguments = viewer.parser(__doc__).parse_args()
    detect = Detector(arguments.model)
    for screen in viewer.frames(arguments.picture):
        for kind, score, box in detect(screen):
            colour, box = pygame.Color.from_hsva((150 + 47 * kind) % 360, 55, 100, 100), box.clip(screen.get_rect())
            pygame.draw.rect(screen, colour, box, 3, border_radius=4)
            text = f" {NAMES[kind].replace('_', ' ')} {score:.0%} "
            screen.blit(pygame.Font(size=28).render(text, True, "black", colour), box)


if __name__ == "__main__":
    main()
