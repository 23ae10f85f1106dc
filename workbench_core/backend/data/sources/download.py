"""Fetches MNIST, Fashion-MNIST or CIFAR through torchvision, once, into the user's cache."""

import socket
from http.client import HTTPException

import numpy as np

from workbench_core.backend.data.images import channels_last
from workbench_core.backend.data.listing import TEST, TRAIN, Listing, Progress
from workbench_core.backend.data.stores import ArrayStore
from workbench_core.errors import InputError
from workbench_core.locations import user_folder


def read(name: str, progress: Progress) -> Listing:
    from torchvision import datasets

    folder, patience = user_folder("cache") / "downloads", socket.getdefaulttimeout()
    progress(f"Fetching {name}", 0, 0)
    socket.setdefaulttimeout(20)  # torchvision would wait for a dead network for ever.
    try:
        train, test = (getattr(datasets, name)(folder, t, download=True) for t in (True, False))
    except (OSError, RuntimeError, HTTPException):
        raise InputError(
            f"Could not download {name} into {folder}. Check the network and the disk. Offline, "
            "use fashion-mini, or name a folder that holds the dataset's files."
        ) from None
    finally:
        socket.setdefaulttimeout(patience)
    pixels = channels_last(np.concatenate([np.asarray(part.data) for part in (train, test)]))
    labels = np.concatenate([np.asarray(part.targets, np.int64) for part in (train, test)])
    splits = np.repeat(np.array([TRAIN, TEST], np.int8), [len(train), len(test)])
    return Listing(ArrayStore(pixels, f"torchvision:{name}"), list(train.classes), labels, splits)
