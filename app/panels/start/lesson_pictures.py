"""A sketch of the subject of each lesson. None of them shows a measured result."""

import math
from itertools import product

from app.widgets.sketch import SHIRT, Drawing, Sketch


def _bell(x: float, centre: float, width: float) -> float:
    return math.exp(-(((x - centre) / width) ** 2))


def _descend(sketch: Sketch, places: list[float], colour: str) -> None:
    """Steps on the bowl of a loss."""
    points = [sketch.on_axes(x, _bowl(x)) for x in places]
    sketch.line(points, colour, 1.4)
    for point in points:
        sketch.dot(*point, colour, 3)


def _bowl(x: float) -> float:
    return 0.03 + 3.8 * (x - 0.5) ** 2


def _autograd(sketch: Sketch) -> None:
    sketch.curve(_bowl, sketch.blue)
    _descend(sketch, [0.03, 0.2, 0.34, 0.45], sketch.orange)


def _zero_grad(sketch: Sketch) -> None:
    colours = (sketch.blue, sketch.orange, sketch.green, sketch.pink)
    for step in range(4):
        for earlier in range(step + 1):
            sketch.box(18 + 23 * step, 56 - 15 * earlier, 16, 13, colours[earlier], 0.5)


def _two_paths(sketch: Sketch) -> None:
    turns = [math.tau * step / 40 for step in range(41)]
    for size in (0.3, 0.65, 1):
        ring = [(66 + 46 * size * math.cos(t), 40 + 30 * size * math.sin(t)) for t in turns]
        sketch.line(ring, sketch.grey, 0.6)
    sketch.line([(12, 22), (26, 56), (38, 28), (48, 48), (57, 36), (66, 40)], sketch.blue, 2)
    sketch.line([(12, 22), (34, 16), (54, 20), (65, 29), (66, 40)], sketch.orange, 2)
    sketch.dot(66, 40, sketch.ink, 3)


def _learning_rate(sketch: Sketch) -> None:
    sketch.curve(_bowl, sketch.grey)
    _descend(sketch, [0.36, 0.72, 0.17, 0.95], sketch.orange)
    _descend(sketch, [0.01, 0.04, 0.07], sketch.blue)


def _vanishing(sketch: Sketch) -> None:
    for row, width in enumerate((0.03, 0.09, 0.2)):
        ridge = [(step / 60, _bell(step / 60, 0.5, width)) for step in range(61)]
        sketch.line([(14 + 92 * x, 28 + 21 * row - 18 * y) for x, y in ridge], sketch.green, 2)


def _batch_norm(sketch: Sketch) -> None:
    sketch.line([(12, 68), (110, 68)], sketch.grey, 0.9)
    sketch.curve(lambda x: 0.4 * _bell(x, 0.72, 0.2), sketch.orange)
    sketch.curve(lambda x: 0.95 * _bell(x, 0.28, 0.1), sketch.blue)
    sketch.line([sketch.on_axes(0.28, 0), sketch.on_axes(0.28, 0.9)], sketch.grey, dashed=True)


def _overfitting(sketch: Sketch) -> None:
    def by_heart(x: float) -> float:
        return 0.25 + 0.5 * x + 0.2 * math.sin(6 * math.pi * x)

    sketch.axes()
    sketch.curve(lambda x: 0.25 + 0.5 * x, sketch.blue)
    sketch.curve(by_heart, sketch.orange)
    for sample in range(6):
        x = (sample + 0.5) / 6
        sketch.dot(*sketch.on_axes(x, by_heart(x)), sketch.ink)


def _large_batches(sketch: Sketch) -> None:
    sketch.cells(10, 22, 9, [[0.7] * 4] * 4, sketch.blue)
    sketch.text(58, 40, "?", sketch.ink, 16)
    for across, down in product(range(2), repeat=2):
        sketch.cells(70 + 23 * across, 19 + 23 * down, 9, [[0.8] * 2] * 2, sketch.orange)


def _fp16(sketch: Sketch) -> None:
    sketch.text(60, 26, "0.00000001", sketch.ink, 14)
    for first, bits, colour in ((0, 1, sketch.pink), (1, 5, sketch.orange), (6, 10, sketch.blue)):
        for bit in range(first, first + bits):
            sketch.box(9 + 6.4 * bit, 44, 5, 16, colour, 0.5)


def _checkpointing(sketch: Sketch) -> None:
    sketch.arrow(10, 110, 66)
    for layer in range(7):
        is_kept = layer % 3 == 0
        colour = sketch.blue if is_kept else sketch.grey
        sketch.box(11 + 14.5 * layer, 16, 10, 40, colour, 0.8 if is_kept else 0)


def _compile(sketch: Sketch) -> None:
    for row, colour in enumerate((sketch.blue, sketch.green, sketch.orange)):
        sketch.box(12, 14 + 19 * row, 32, 13, colour)
        sketch.box(76, 24 + 11 * row, 32, 11, colour, 0.7)
    sketch.arrow(52, 68)


def _loaders(sketch: Sketch) -> None:
    for batch in range(3):
        sketch.box(9 + 33 * batch, 20, 30, 15, sketch.orange, 0.5)
        sketch.box(39 + 33 * batch, 45, 8, 15, sketch.blue, 0.7)
    sketch.arrow(9, 113, 68)


def _checkerboards(sketch: Sketch) -> None:
    sketch.garment(SHIRT, 8, 26, 28)
    sketch.arrow(40, 52)
    board = [[0.45 * ((row + column) % 2) for column in range(8)] for row in range(8)]
    sketch.cells(57, 12, 7, board, sketch.blue)
    sketch.garment(SHIRT, 61, 16, 48)


def _freezing(sketch: Sketch) -> None:
    for layer in range(4):
        sketch.box(12 + 25 * layer, 16, 21, 48, sketch.blue if layer < 2 else sketch.orange)
    for x, third in product((22.5, 47.5), range(3)):
        across, down = 7 * math.sin(third * math.pi / 3), 7 * math.cos(third * math.pi / 3)
        sketch.line([(x - across, 40 - down), (x + across, 40 + down)], sketch.blue, 1.6)


def _seeds(sketch: Sketch) -> None:
    for left, colour, pips in ((14, sketch.blue, (-1, 0, 1)), (66, sketch.orange, (-1, 1))):
        sketch.box(left, 20, 40, 40, colour)
        for pip in pips:
            sketch.dot(left + 20 + 10 * pip, 40 + 10 * pip, sketch.ink, 3.6)


def _views(sketch: Sketch) -> None:
    shares = [0.2 + 0.16 * index for index in range(6)]
    sketch.cells(24, 10, 12, [shares], sketch.blue)
    sketch.cells(14, 42, 12, [shares[:3], shares[3:]], sketch.blue)
    sketch.cells(78, 36, 12, zip(shares[:3], shares[3:], strict=True), sketch.blue)
    sketch.line([(32, 38), (52, 25)], sketch.grey)
    sketch.line([(88, 33), (68, 25)], sketch.grey)


def _groups(sketch: Sketch) -> None:
    for group, colour in enumerate((sketch.blue, sketch.orange, sketch.green)):
        places = [16 + 34 * group, 36 + 34 * group]
        for top, bottom in product(places, repeat=2):
            sketch.line([(top, 18), (bottom, 62)], colour)
        for x, y in product(places, (18, 62)):
            sketch.dot(x, y, colour, 4.2)


def _nan(sketch: Sketch) -> None:
    sketch.axes()
    sketch.curve(lambda x: 0.1 + 0.6 * math.exp(-7 * x) + (x / 0.61) ** 12, sketch.blue, 0.6)
    sketch.text(93, 20, "NaN", sketch.red, 13)


def _initialisation(sketch: Sketch) -> None:
    for row, radius in enumerate((1.5, 3.5, 6)):
        for column, share in enumerate((0.8, 1.2, 0.6, 1, 1.3, 0.7)):
            colour = sketch.blue if (row + column * column) % 3 else sketch.orange
            sketch.dot(18 + 17 * column, 16 + 22 * row, colour, radius * share)


def _residual_connections(sketch: Sketch) -> None:
    for left in (20, 72):
        sketch.box(left, 38, 28, 24, sketch.blue)
        around = [(left - 7, 50), (left - 7, 22), (left + 35, 22), (left + 35, 50)]
        sketch.line(around, sketch.orange, 2)
    for start, end in ((6, 20), (48, 72), (100, 114)):
        sketch.line([(start, 50), (end, 50)], sketch.grey)


def _transfer_learning(sketch: Sketch) -> None:
    for top, head in ((10, sketch.green), (50, sketch.orange)):
        for layer in range(4):
            sketch.box(14 + 24 * layer, top, 20, 20, sketch.blue if layer < 3 else head)
    for x in (24, 48, 72):
        sketch.line([(x, 33), (x, 47)], sketch.grey)
        sketch.line([(x - 3, 43), (x, 47), (x + 3, 43)], sketch.grey)


def _lora(sketch: Sketch) -> None:
    column, row = (0.9, 0.4, 1.0, 0.6), (0.8, 0.3, 1.0, 0.5, 0.9, 0.4, 0.7)
    sketch.cells(14, 27, 11, [[share] for share in column], sketch.orange)
    sketch.cells(30, 11, 11, [row], sketch.orange)
    sketch.cells(30, 27, 11, [[up * down for down in row] for up in column], sketch.blue)


def _muon(sketch: Sketch) -> None:
    sketch.cells(10, 22, 9, [[0.9, 0.2, 0.5, 0.3], [0.4, 0.7, 0.2, 0.6]] * 2, sketch.blue)
    sketch.arrow(52, 68)
    sketch.cells(74, 22, 9, [[0.3, 0.6, 0.8, 0.2], [0.7, 0.2, 0.4, 0.9]] * 2, sketch.orange)


def _one_seed(sketch: Sketch) -> None:
    sketch.line([(12, 68), (110, 68)], sketch.grey, 0.9)
    for x, y, colour in ((48, 22, sketch.blue), (74, 48, sketch.orange)):
        sketch.line([(x - 30, y), (x + 30, y)], sketch.grey, dashed=True)
        sketch.dot(x, y, colour, 5)
    sketch.text(98, 22, "?", sketch.ink, 16)


def _decision_boundaries(sketch: Sketch) -> None:
    for step in range(16):
        turn = math.tau * step / 16
        sketch.dot(60 + 42 * math.cos(turn), 40 + 32 * math.sin(turn), sketch.orange)
        if step % 2:
            sketch.dot(60 + 15 * math.cos(turn), 40 + 12 * math.sin(turn), sketch.blue)
    sketch.text(60, 40, "?", sketch.ink, 14)


def _attention(sketch: Sketch) -> None:
    last = 104
    for x, weight in ((16, 0.8), (38, 3.5), (60, 0.8), (82, 1.2)):
        turns = [math.pi * step / 12 for step in range(13)]
        radius = (last - x) / 2
        arc = [(x + radius * (1 - math.cos(turn)), 54 - radius * math.sin(turn)) for turn in turns]
        sketch.line(arc, sketch.orange, weight)
        sketch.box(x - 8, 56, 16, 12, sketch.blue)
    sketch.box(last - 8, 56, 16, 12, sketch.orange)


def _dropout(sketch: Sketch) -> None:
    dropped = {(0, 2), (1, 0), (1, 3), (2, 1)}
    for column, row in product(range(3), range(4)):
        x, y = 26 + 34 * column, 14 + 17 * row
        if (column, row) in dropped:
            sketch.line([(x - 4, y - 4), (x + 4, y + 4)], sketch.red, 1.8)
            sketch.line([(x - 4, y + 4), (x + 4, y - 4)], sketch.red, 1.8)
        else:
            sketch.dot(x, y, sketch.blue, 5)


def _weight_decay(sketch: Sketch) -> None:
    for left, scale, colour in ((8, 1, sketch.grey), (72, 0.35, sketch.blue)):
        for index, weight in enumerate((26, -18, 12, -28)):
            height = scale * weight
            sketch.box(left + 11 * index, 40 - max(height, 0), 8, abs(height), colour, 0.6)
    sketch.arrow(54, 67)


def _data_leakage(sketch: Sketch) -> None:
    sketch.line([(60, 8), (60, 72)], sketch.grey, 1.2, dashed=True)
    sketch.garment(SHIRT, 12, 21, 38, sketch.blue)
    sketch.garment(SHIRT, 70, 21, 38, sketch.orange)


LESSON_PICTURES: dict[str, Drawing] = {
    "decision-boundaries": _decision_boundaries,
    "dropout": _dropout,
    "weight-decay": _weight_decay,
    "data-leakage": _data_leakage,
    "autograd": _autograd,
    "zero-grad": _zero_grad,
    "optimizers-and-models": _two_paths,
    "learning-rate": _learning_rate,
    "dead-and-vanishing": _vanishing,
    "batch-norm": _batch_norm,
    "overfitting": _overfitting,
    "large-batches": _large_batches,
    "fp16": _fp16,
    "checkpointing": _checkpointing,
    "compile": _compile,
    "loaders": _loaders,
    "checkerboards": _checkerboards,
    "freezing": _freezing,
    "seeds": _seeds,
    "views": _views,
    "groups": _groups,
    "nan": _nan,
    "initialisation": _initialisation,
    "residual-connections": _residual_connections,
    "transfer-learning": _transfer_learning,
    "muon": _muon,
    "lora": _lora,
    "one-seed": _one_seed,
    "attention": _attention,
}
