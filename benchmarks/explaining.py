"""How often a heat map's highest point lies on a planted patch that gives the class away.

Each model is trained on images of grey noise with a red patch, a blue one or none. It is then
asked about new images, which are wider than its input and so are cropped.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from workbench_core import Experiment
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.explaining import (
    METHOD_TITLES,
    HeatMapChoice,
    HeatMapRequest,
    Method,
)
from workbench_core.spec.protocol.origins import ImageFile

WIDTH, HEIGHT, PATCH = 72, 48, 12
COLOURS = {"blue": (0, 0, 255), "plain": None, "red": (255, 0, 0)}
"""Without a class that has no patch, a model could know one colour by the other's absence."""
SMALL_VITS = """
import timm
import torchvision

class TimmVit(timm.models.VisionTransformer):
    def __init__(self):
        super().__init__(32, 4, embed_dim=32, depth=3, num_heads=2, num_classes=3)

class TorchvisionVit(torchvision.models.VisionTransformer):
    def __init__(self):
        super().__init__(32, 4, 3, 2, 32, 64, num_classes=3)
"""


def write_images(folder: Path, count: int, seed: int) -> dict[Path, tuple[int, int]]:
    """Returns the left and the top of each file's patch."""
    draws = np.random.default_rng(seed)
    places = {}
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            pixels = draws.integers(90, 166, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, axis=2)
            top, left = draws.integers(0, HEIGHT - PATCH + 1, 2).tolist()
            left += (WIDTH - HEIGHT) // 2
            file = folder / name / f"{number}.png"
            if colour is not None:
                pixels[top : top + PATCH, left : left + PATCH] = colour
                places[file] = (left, top)
            Image.fromarray(pixels).save(file)
    return places


def finds_patch(run: Path, file: Path, place: tuple[int, int], method: Method) -> bool:
    choice = HeatMapChoice(method, target=file.parent.name)
    request = HeatMapRequest(ImageFile(path=file, run=run), choice, with_picture=True)
    found = handle(request, ignore_progress)
    assert found.picture is not None
    heat, frame = found.heat.to_array(), found.picture.original.frame
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    x = WIDTH * (frame.left + (column + 0.5) / heat.shape[1] * (frame.right - frame.left))
    y = HEIGHT * (frame.top + (row + 0.5) / heat.shape[0] * (frame.bottom - frame.top))
    left, top = place
    return bool(heat.max() > 0 and left <= x <= left + PATCH and top <= y <= top + PATCH)


def main(folder: Path) -> None:
    write_images(folder / "train", 50, seed=0)
    places = write_images(folder / "new", 10, seed=1)
    vits = folder / "vits.py"
    vits.write_text(SMALL_VITS)
    user_code.trust([vits])
    data = {"source": str(folder / "train"), "image_size": 32, "resize": "crop"}
    train = {"steps": 60, "batch_size": 16, "lr": 0.001, "threads": 1}
    sources = ("small-cnn", "small-vit", f"{vits}:TimmVit", f"{vits}:TorchvisionVit")
    for number, source in enumerate(sources):
        run = folder / f"{number}.h5"
        table = {"data": data | {"augment": ["normalise"]}, "model": {"source": source}}
        Session(run).start(Experiment.from_table(table | {"train": train}))
        for method, title in METHOD_TITLES.items():
            hits = sum(finds_patch(run, file, place, method) for file, place in places.items())
            print(f"{source.rpartition(':')[2]}, {title}: {hits} of {len(places)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
