"""Small data sets of images that are not 8-bit grey or RGB."""

import numpy as np
import tifffile


def noise(low, high, dtype, shape=(8, 10), count=12, seed=0):
    """Images whose values run from `low` to `high`. Each reaches both, in a corner of 2x2."""
    values = np.random.default_rng(seed).uniform(low, high, (count, *shape))
    values[:, :2, :2], values[:, -2:, -2:] = low, high
    return values.astype(dtype)


def write_tiff(path, values, **options):
    """Stores the channels as the samples of one page."""
    layout = {"planarconfig": "contig"} if values.ndim == 3 else {}
    tifffile.imwrite(path, values, **{"photometric": "minisblack", **layout, **options})


def write_pages(path, values, **options):
    """Stores each channel as a page."""
    tifffile.imwrite(path, values.transpose(2, 0, 1), **{"photometric": "minisblack", **options})


def write_folder(folder, images, write=write_tiff, suffix=".tif"):
    """Two class folders, from which the images are read in the same order."""
    for number, values in enumerate(images):
        path = folder / "ab"[2 * number >= len(images)] / f"{number:03}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, values)
    return folder


def write_npz(path, images):
    np.savez(path, x=images, y=np.arange(len(images)) * 2 // len(images))
    return path


def windowed(values, low, high):
    """The reference for a window, in float64."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    shares = np.nan_to_num((values.astype(float) - low) / (high - low), nan=0, posinf=1, neginf=0)
    return shares.clip(0, 1) * 255


def pixels_of(dataset):
    return np.stack([dataset.read(index) for index in range(len(dataset.store))])


def assert_windowed(dataset, values, low, high):
    """Each pixel is the nearest level to its place in the window."""
    pixels = pixels_of(dataset)
    expected = windowed(values, low, high).reshape(pixels.shape)
    np.testing.assert_allclose(pixels, expected, atol=0.501)
