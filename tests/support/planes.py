"""A tiny classifier of points in a plane, with the layers that a careless probe would disturb."""

from workbench_core.spec.experiment.experiment import Experiment

NODES = [
    {"id": "hidden", "op": "linear", "out_features": 16},
    {"id": "norm", "op": "batch_norm"},
    {"id": "relu", "op": "relu"},
    {"id": "drop", "op": "dropout", "p": 0.3},
    {"id": "head", "op": "linear"},
]


def on_moons():
    """It takes 24 steps, of which 1, 10, 20 and 24 get a frame."""
    data = {"source": "2d-moons", "points": 120, "validation": 0.2}
    train = {"epochs": 2, "batch_size": 8, "lr": 0.03, "device": "cpu", "threads": 1}
    return Experiment.from_table({"data": data, "model": {"nodes": NODES}, "train": train})
