"""A small training script for `judge.py` to judge: a NumPy MLP on the bundled Fashion-MNIST."""

import argparse
import gzip
import json
import time
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[1] / "resources" / "data" / "fashion-mini"
BATCH_SIZE = 64
RATE = 0.2
STEPS = 300


def read(split: str) -> tuple[np.ndarray, np.ndarray]:
    images = gzip.decompress((DATA / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATA / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)
    return pixels, np.frombuffer(labels, np.uint8, offset=8)


def scaled(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32) / 255 - 0.3


parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int)
parser.add_argument("--samples", type=int, help="Train on only this many images.")
parser.add_argument("--slowdown", type=float, default=0, help="Take this share longer.")
arguments = parser.parse_args()

images, labels = read("train")
weights = np.random.default_rng(arguments.seed)
hidden = weights.normal(0, 0.04, (784, 32)).astype(np.float32)
head = weights.normal(0, 0.2, (32, 10)).astype(np.float32)
# The order is not seeded, so identical commands score differently, as they do on a GPU.
order = np.random.default_rng()
for step in range(STEPS):
    batch = order.integers(arguments.samples or len(images), size=BATCH_SIZE)
    inputs = scaled(images[batch])
    features = np.maximum(inputs @ hidden, 0)
    logits = features @ head
    errors = np.exp(logits - logits.max(axis=1, keepdims=True))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(BATCH_SIZE), labels[batch]] -= 1
    errors *= RATE * (1 - step / STEPS) / BATCH_SIZE
    hidden -= inputs.T @ (errors @ head.T * (features > 0))
    head -= features.T @ errors

images, labels = read("val")
predictions = (np.maximum(scaled(images) @ hidden, 0) @ head).argmax(axis=1)
print(json.dumps({"accuracy": float(np.mean(predictions == labels))}))

busy_until = (1 + arguments.slowdown) * time.process_time()
while time.process_time() < busy_until:
    pass
