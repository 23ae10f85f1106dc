"""Compares small grey copies of images: first by their outlines, and then in detail."""

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from workbench_core.backend.data.images import resize

SIDE = 32
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_FREQUENCIES = 8
_ALIGNMENT_BLURS = (2.0, 2.0, 1.0, 1.0, 0.6, 0.6)
"""Aligning starts on blurred images, where a shift of several pixels still has a gradient."""
_LARGEST_MOVE = 0.3
"""The most that aligning may scale or shift an image, in halves of its side."""
_FINE_BLUR, _COARSE_BLUR = 0.7, 1.6
"""The detail is what lies between these two. Compression and resizing spoil what is finer."""


def miniature(picture: np.ndarray) -> np.ndarray:
    """A picture in grey, squashed into a square of `SIDE` pixels."""
    small = resize(picture, SIDE, SIDE)
    if small.shape[2] == 1:
        return small[..., 0]
    return (small @ _LUMA).round().astype(np.uint8)


def outlines(miniatures: np.ndarray) -> tuple[Tensor, Tensor]:
    """A unit vector of the lowest spatial frequencies of each image, and of its mirror image.

    Brightness and contrast do not change it, and a slight crop changes it little.
    """
    basis = torch.tensor(
        dct(np.eye(SIDE), axis=0, norm="ortho")[:_FREQUENCIES], dtype=torch.float32
    )
    order = torch.arange(_FREQUENCIES)
    # The lowest frequencies are the strongest in nearly all images, and would drown out the rest.
    weights = (order[:, None] ** 2 + order**2) ** 0.25
    chunks = torch.from_numpy(miniatures).split(4096)
    spectra = torch.cat([basis @ chunk.float() @ basis.T for chunk in chunks]) * weights
    mirrored = spectra * (1 - 2 * (order % 2))
    return normalize(spectra.flatten(1), eps=1), normalize(mirrored.flatten(1), eps=1)


def similarities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation of the detail in each pair of miniatures, once the two are aligned."""
    fixed, moving = (_standardised(torch.from_numpy(each).float()) for each in (first, second))
    as_they_are = _correlation(_detail(fixed), _detail(moving), torch.ones_like(fixed))
    aligned, overlap = _warped(moving, _alignment(fixed, moving))
    once_aligned = _correlation(_detail(fixed), _detail(aligned), overlap)
    return torch.maximum(as_they_are, once_aligned).numpy()


def _standardised(images: Tensor) -> Tensor:
    centred = images - images.mean(dim=(1, 2), keepdim=True)
    return centred / centred.std(dim=(1, 2), keepdim=True).clamp(min=1e-3)


def _blurred(images: Tensor, sigma: float) -> Tensor:
    places = torch.arange(SIDE, dtype=torch.float32)
    kernel = torch.exp(-((places[:, None] - places) ** 2) / (2 * sigma**2))
    kernel = torch.where(kernel < 1e-6, 0, kernel)  # Denormal numbers would slow the products.
    kernel /= kernel.sum(dim=1, keepdim=True)
    return kernel @ images @ kernel.T


def _detail(images: Tensor) -> Tensor:
    return _blurred(images, _FINE_BLUR) - _blurred(images, _COARSE_BLUR)


def _correlation(first: Tensor, second: Tensor, overlap: Tensor) -> Tensor:
    first, second = (normalize((each * overlap).flatten(1), eps=1e-3) for each in (first, second))
    return (first * second).sum(dim=1)


def _coordinates() -> tuple[Tensor, Tensor]:
    """The x and the y of each pixel's centre, from -1 to 1."""
    places = (torch.arange(SIDE) + 0.5) * 2 / SIDE - 1
    return places.expand(SIDE, SIDE), places[:, None].expand(SIDE, SIDE)


def _warped(images: Tensor, moves: Tensor) -> tuple[Tensor, Tensor]:
    """The images after an affine move each, and where they still cover the frame."""
    x, y = _coordinates()
    places = torch.stack([x, y, torch.ones_like(x)], dim=2).flatten(0, 1)
    grid = (places[:, :2] + places @ moves.view(-1, 2, 3).mT).view(-1, SIDE, SIDE, 2)
    warped = grid_sample(images[:, None], grid, padding_mode="border", align_corners=False)
    return warped[:, 0], (grid.abs().amax(dim=3) <= 1).float()


def _alignment(fixed: Tensor, moving: Tensor) -> Tensor:
    """The affine move that best lays each of `moving` over its partner, by Gauss-Newton steps."""
    x, y = _coordinates()
    moves = torch.zeros(len(fixed), 6)
    for sigma in _ALIGNMENT_BLURS:
        warped, overlap = _warped(moving, moves)
        warped, target = _blurred(warped, sigma), _blurred(fixed, sigma)
        down, across = torch.gradient((warped + target) * (SIDE / 4), dim=(1, 2))
        # The last two terms take up any difference in contrast and brightness.
        terms = [across * x, across * y, across, down * x, down * y, down]
        terms += [warped, torch.ones_like(warped)]
        jacobian = (torch.stack(terms, dim=1) * overlap[:, None]).flatten(2)
        system = jacobian @ jacobian.mT + torch.eye(len(terms))
        step = torch.linalg.solve(system, jacobian @ (target - warped).flatten(1)[..., None])
        moves = (moves + step[:, :6, 0]).clamp(-_LARGEST_MOVE, _LARGEST_MOVE)
    return moves
