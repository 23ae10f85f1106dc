"""A new kind of input, a new kind of target, and the reader and the task that use them."""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch

from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.reader import Reader
from workbench_core.backend.data.scaling import measure
from workbench_core.backend.data.splits import TRAIN
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.tasks.base import TaskPrediction, ValidationOutput
from workbench_core.backend.tasks.distance import DistanceTask
from workbench_core.spec.catalog.snippets import Snippet


@dataclass(frozen=True, kw_only=True)
class Signals(Inputs):
    """Recordings of channels x time. Each channel is standardised."""

    noun = "signals"

    def find_scaling(self, operations, training_samples):
        return measure((signal.T for signal in training_samples(1000)), self.shape[0])

    def batch_writer(self, scaling, example):
        mean, std = (example.new_tensor(values)[:, None] for values in scaling)
        return lambda signals, out: torch.div(signals - mean, std, out=out)

    def script_batch(self, plan, scaling, from_files):
        return Snippet(
            "signals = torch.from_numpy(self.samples[samples]).to(self.device)\n"
            "mean, std = signals.new_tensor([MEAN, STD])[:, :, None]\n"
            "inputs = (signals - mean) / std",
            constants=scaling.script_constants(),
        )

    def picture(self, sample):
        return sample.clip(0, 255).astype(np.uint8)[..., None]

    @property
    def audited_channels(self):
        return self.shape[0]

    def audited_values(self, sample):
        return sample.T.astype(np.float64)


class Points(Targets):
    """A point in the plane for each sample."""

    script_setup = Snippet('self.points = torch.from_numpy(arrays["points"]).to(device)')
    script_batch = Snippet("targets = self.points[samples]")

    def __init__(self, points):
        super().__init__(len(points), digest=hashlib.sha256(points.tobytes()).digest())
        self.points = points

    def pair(self, inputs, samples, transforms):
        return inputs, torch.from_numpy(self.points[samples])

    def arrays(self, samples, count):
        return {"points": self.points}


def read(path, options, progress):
    with np.load(path) as arrays:
        store = ArrayStore(arrays["signals"], str(path))
        return Listing(store, Signals(), Points(arrays["points"]), np.full(len(store), TRAIN))


READER = Reader(read, (Signals,))


class Locating(DistanceTask):
    columns = ("x", "y")

    def outputs(self, model):
        return 2

    def validation_step(self, models, batch):
        points = models["main"](batch["inputs"])
        return ValidationOutput(self.validation_means(points, batch["targets"]))

    def predict(self, models, inputs, sizes):
        points = models["main"](inputs).tolist()
        return [TaskPrediction([(x, y)], [f"At {x:.1f}, {y:.1f}"]) for x, y in points]

    def script_parts(self):
        return self.distance_script_parts("a model that locates signals")
