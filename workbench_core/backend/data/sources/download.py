"""Fetches MNIST, Fashion-MNIST or CIFAR through torchvision, once, into the user's cache."""

import socket
from http.client import HTTPException

import numpy as np

from workbench_core.backend.data.images import channels_last
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.splits import TEST, TRAIN
from workbench_core.backend.data.stores import ImageArrayStore
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.errors import InputError
from workbench_core.spec.catalog.sources import downloads_folder
from workbench_core.spec.protocol.base import Progress

_TIMEOUT_SECONDS = 20


def read(name: str, progress: Progress) -> Listing:
    """`name` is that of a class in `torchvision.datasets`."""
    from torchvision import datasets

    folder = downloads_folder()
    dataset_class = getattr(datasets, name)
    progress(f"Fetching {name}", 0, 0)
    previous_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_TIMEOUT_SECONDS)  # torchvision would wait for ever.
    try:
        train = dataset_class(folder, train=True, download=True)
        test = dataset_class(folder, train=False, download=True)
    except (OSError, RuntimeError, HTTPException):
        raise InputError(
            f"Could not download {name} into {folder}. Check the network and the disk. Offline, "
            "use fashion-mini, or name a folder that holds the dataset's files."
        ) from None
    finally:
        socket.setdefaulttimeout(previous_timeout)
    pixels = channels_last(np.concatenate([np.asarray(part.data) for part in (train, test)]))
    labels = np.concatenate([np.asarray(part.targets, np.int64) for part in (train, test)])
    splits = np.repeat(np.array([TRAIN, TEST], np.int8), [len(train), len(test)])
    store = ImageArrayStore(pixels, f"torchvision:{name}")
    return Listing(store, Images(), ClassLabels(train.classes, labels), splits)
