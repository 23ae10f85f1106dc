"""A picture of what each template does, or of the shape of its model."""

import math
from itertools import pairwise, product
from random import Random

from app.widgets.sketch import (
    BAG,
    BOOT,
    DRESS,
    PULLOVER,
    SHIRT,
    SNEAKER,
    TROUSER,
    Drawing,
    Sketch,
)

_SCENE = ((DRESS, 10, 12, 44), (SHIRT, 62, 8, 30), (SNEAKER, 72, 40, 34))
"""The class, left, top and side of each garment."""


def _starter(sketch: Sketch) -> None:
    sketch.garment(BOOT, 8, 19, 42)
    sketch.arrow(55, 67)
    for row, length in enumerate((7, 38, 13, 4)):
        is_best = length > 30
        sketch.box(73, 18 + 12 * row, length, 8, sketch.blue if is_best else sketch.grey, 0.7)


def _playground(sketch: Sketch) -> None:
    def spiral(share: float, start: float) -> tuple[float, float]:
        angle = start + 2.6 * math.pi * share
        return 60 + 46 * share * math.cos(angle), 40 - 36 * share * math.sin(angle)

    for start, colour in ((0, sketch.blue), (math.pi, sketch.orange)):
        sketch.line(
            [spiral(step / 60, start + math.pi / 2) for step in range(61)], sketch.grey, 0.7
        )
        for step in range(1, 25):
            sketch.dot(*spiral(math.sqrt(step / 24), start), colour, 2.1)


def _mlp(sketch: Sketch) -> None:
    layers = [
        [(22 + 38 * index, 40 + 14 * (unit - (count - 1) / 2)) for unit in range(count)]
        for index, count in enumerate((4, 5, 3))
    ]
    for before, after in pairwise(layers):
        for connection in product(before, after):
            sketch.line(connection, sketch.grey, 0.4)
    for layer, colour in zip(layers, (sketch.blue, sketch.orange, sketch.green), strict=True):
        for x, y in layer:
            sketch.dot(x, y, colour, 4.2)


def _regression(sketch: Sketch) -> None:
    def trend(x: float) -> float:
        return 0.15 + 0.7 * x + 0.1 * math.sin(6 * x)

    noise = Random(1)
    sketch.axes()
    for step in range(1, 19):
        x = step / 19
        sketch.dot(*sketch.on_axes(x, trend(x) + noise.uniform(-0.16, 0.16)), sketch.blue, 2)
    sketch.curve(trend, sketch.orange)


def _autoencoder(sketch: Sketch) -> None:
    sketch.garment(SHIRT, 4, 24, 32)
    for index, height in enumerate((44, 26, 10, 26, 44)):
        colour = sketch.orange if index == 2 else sketch.blue
        sketch.box(39.5 + 9 * index, 40 - height / 2, 5, height, colour, 0.5)
    sketch.garment(SHIRT, 84, 24, 32, sketch.blue)


def _gan(sketch: Sketch) -> None:
    noise = Random(2)
    sketch.cells(8, 25, 5, [[noise.random() for _ in range(6)] for _ in range(6)], sketch.grey)
    sketch.arrow(42, 53)
    for index, kind in enumerate((DRESS, BOOT, BAG, PULLOVER)):
        sketch.garment(kind, 57 + 29 * (index % 2), 12 + 29 * (index // 2), 27, sketch.pink)


def _translation(sketch: Sketch) -> None:
    for x, english, spanish in ((24, "the", "el"), (58, "red", "gato"), (94, "cat", "rojo")):
        sketch.text(x, 16, english, sketch.ink, 13)
        sketch.text(x, 63, spanish, sketch.blue, 13)
    for top, bottom in ((24, 24), (58, 94), (94, 58)):
        sketch.line([(top, 28), (bottom, 53)], sketch.orange, 2)


def _nano_gpt(sketch: Sketch) -> None:
    for x, word, width in ((18, "once", 1), (50, "upon", 2.4), (73, "a", 1.4)):
        sketch.text(x, 58, word, sketch.ink, 10)
        turns = [math.pi * step / 24 for step in range(25)]
        radius = (99 - x) / 2
        arc = [(x + radius * (1 - math.cos(t)), 46 - 0.85 * radius * math.sin(t)) for t in turns]
        sketch.line(arc, sketch.orange, width)
    sketch.box(83, 48, 33, 21, sketch.blue)
    sketch.text(99, 58, "time", sketch.ink, 10)


def _text_classification(sketch: Sketch) -> None:
    for y, review, sign, colour in (
        (24, "very good", "+", sketch.green),
        (56, "not good", "\N{MINUS SIGN}", sketch.orange),
    ):
        sketch.box(4, y - 11, 70, 22, sketch.grey, 0)
        sketch.text(39, y - 1, review, sketch.ink, 12)
        sketch.arrow(78, 90, y)
        sketch.box(94, y - 11, 22, 22, colour)
        sketch.text(105, y - 1, sign, sketch.ink, 16)


def _segmentation(sketch: Sketch) -> None:
    for garment, colour in zip(_SCENE, (sketch.blue, sketch.orange, sketch.green), strict=True):
        sketch.garment(*garment, colour, solid=True)


def _boxes(sketch: Sketch) -> None:
    sketch.box(18, 10, 28, 48, sketch.blue, 0)
    sketch.box(60, 6, 34, 34, sketch.orange, 0)
    sketch.box(70, 45, 38, 24, sketch.green, 0)


def _detection(sketch: Sketch) -> None:
    for garment in _SCENE:
        sketch.garment(*garment)
    _boxes(sketch)


def _instances(sketch: Sketch) -> None:
    _segmentation(sketch)
    _boxes(sketch)


def _multilabel(sketch: Sketch) -> None:
    sketch.garment(TROUSER, 2, 10, 40)
    sketch.garment(BAG, 30, 40, 28)
    for y, tag, colour in ((14, "trouser", sketch.green), (33, "bag", sketch.green)):
        sketch.box(63, y, 50, 15, colour)
        sketch.text(88, y + 7, tag, sketch.ink, 10)
    sketch.box(63, 52, 50, 15, sketch.grey, 0)
    sketch.text(88, 59, "coat", sketch.grey, 10)


def _resnet(sketch: Sketch) -> None:
    sketch.arrow(6, 114, 48)
    for left in (12, 62):
        sketch.line([(left, 48), (left, 20), (left + 42, 20), (left + 42, 48)], sketch.orange, 2)
        sketch.box(left + 7, 32, 11, 32, sketch.blue)
        sketch.box(left + 23, 32, 11, 32, sketch.blue)
        sketch.dot(left + 42, 48, sketch.orange, 3.6)


def _depthwise(sketch: Sketch) -> None:
    for row, colour in enumerate((sketch.blue, sketch.orange, sketch.green)):
        y = 18 + 22 * row
        sketch.line([(28, y), (62, y), (92, 40)], sketch.grey)
        sketch.box(12, y - 8, 16, 16, colour)
        sketch.box(46, y - 8, 16, 16, colour, 0.75)
    sketch.box(90, 30, 20, 20, sketch.pink, 0.6)


def _vision_transformer(sketch: Sketch) -> None:
    sketch.garment(PULLOVER, 9, 16, 48)
    for across, down in product(range(3), repeat=2):
        sketch.box(9 + 16 * across, 16 + 16 * down, 16, 16, sketch.blue, 0)
    sketch.arrow(62, 72)
    attention = [[0.9 - 0.18 * abs(row - column) for column in range(5)] for row in range(5)]
    sketch.cells(77, 22, 7.4, attention, sketch.orange)


def _u_net(sketch: Sketch) -> None:
    for depth in range(3):
        left, right, y = 12 + 14 * depth, 92 - 14 * depth, 9 + 17 * depth
        sketch.line([(left + 19, y + 6), (right - 3, y + 6)], sketch.orange, 1.6, dashed=True)
        sketch.box(left, y, 16, 12, sketch.blue)
        sketch.box(right, y, 16, 12, sketch.green)
    sketch.box(50, 60, 20, 12, sketch.pink)


def _wide(sketch: Sketch) -> None:
    for left, side, channels in ((8, 36, 3), (53, 22, 5), (89, 10, 7)):
        for channel in range(channels):
            shift = 2.4 * channel
            top = 40 - side / 2 - 1.2 * channels + shift
            sketch.box(left + shift, top, side, side, sketch.blue)


def _stopwatch(sketch: Sketch) -> None:
    sketch.box(82, 12, 10, 5, sketch.orange, 1)
    turns = [math.tau * step / 40 for step in range(41)]
    rim = [(87 + 22 * math.cos(turn), 43 + 22 * math.sin(turn)) for turn in turns]
    sketch.line(rim, sketch.orange, 2.6)
    sketch.line([(87, 43), (97, 31)], sketch.ink, 2.2)
    sketch.dot(87, 43, sketch.ink)


def _speedrun(sketch: Sketch) -> None:
    sketch.garment(SNEAKER, 16, 20, 44)
    for y, left in ((36, 8), (43, 4), (50, 7)):
        sketch.line([(left, y), (14, y)], sketch.blue, 1.6)
    _stopwatch(sketch)


def _cifar_speedrun(sketch: Sketch) -> None:
    sketch.box(10, 20, 44, 44, sketch.blue)
    sketch.dot(43, 31, sketch.orange, 5)
    sketch.line([(13, 59), (25, 38), (35, 53), (41, 46), (51, 59)], sketch.green, 2.6)
    _stopwatch(sketch)


TEMPLATE_PICTURES: dict[str, Drawing] = {
    "starter": _starter,
    "playground": _playground,
    "mlp": _mlp,
    "regression": _regression,
    "autoencoder": _autoencoder,
    "gan": _gan,
    "translation": _translation,
    "nano-gpt": _nano_gpt,
    "text-classification": _text_classification,
    "segmentation": _segmentation,
    "detection": _detection,
    "instances": _instances,
    "multilabel": _multilabel,
    "resnet": _resnet,
    "depthwise-cnn": _depthwise,
    "small-vit": _vision_transformer,
    "u-net": _u_net,
    "wide-cnn": _wide,
    "speedrun": _speedrun,
    "cifar-speedrun": _cifar_speedrun,
}
