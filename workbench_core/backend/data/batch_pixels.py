"""Changes the pixels of a whole batch at once, with a tensor that has each sample's parameters.

Each function changes its first argument in place, and none makes the host wait for the device.
`images` are uint8, `values` are the same levels as floats, and an amount has the shape
(samples, 1, 1, 1). Results are cut down to whole levels wherever torchvision's are.
Nothing here multiplies matrices or convolves, so TF32 and autocast cannot change the pixels.
"""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample


def affine_grid(theta: Tensor, height: int, width: int) -> Tensor:
    """Where each pixel comes from, as (samples, 2, height, width), from -1 to 1 across the image.

    `theta` is (samples, 2, 3). It takes a position in pixels from the image's centre.
    """
    x = torch.arange((1 - width) / 2, width / 2, device=theta.device)
    y = torch.arange((1 - height) / 2, height / 2, device=theta.device)
    per_x, per_y, offset = theta[..., None, None].unbind(2)
    return per_x * x + torch.addcmul(offset, per_y, y[:, None])


def resample(images: Tensor, grid: Tensor, mode: str) -> None:
    """Reads each pixel from where `grid` says. What lies outside the image is black."""
    moved = grid_sample(images.float(), grid.permute(0, 2, 3, 1), mode, align_corners=False)
    images.copy_(moved.round_())


def _blend(values: Tensor, other: Tensor, factor: Tensor) -> None:
    """A factor of 0 gives `other`, 1 changes nothing, and more moves away from `other`."""
    torch.lerp(other, values, factor, out=values).clamp_(0, 255).floor_()


def _grey(values: Tensor) -> Tensor:
    red, green, blue = values.split(1, dim=1)
    return red.mul(0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114).floor_()


def scale_brightness(values: Tensor, factor: Tensor) -> None:
    values.mul_(factor).clamp_(0, 255).floor_()


def scale_contrast(values: Tensor, factor: Tensor) -> None:
    """Unless the channels are RGB, each is taken as a grey image."""
    grey = _grey(values) if values.shape[1] == 3 else values
    _blend(values, grey.mean(dim=(2, 3), keepdim=True), factor)


def scale_saturation(values: Tensor, factor: Tensor) -> None:
    """Channels other than RGB move towards their mean, or away from it."""
    if values.shape[1] == 3:
        _blend(values, _grey(values), factor)
    elif values.shape[1] > 1:
        grey = values.mean(dim=1, keepdim=True)
        torch.lerp(grey, values, factor, out=values).round_().clamp_(0, 255)


def scale_sharpness(values: Tensor, factor: Tensor) -> None:
    """Blends with a 3x3 blur in which the centre counts five times. The border stays as it is."""
    if min(values.shape[2:]) > 2:
        inner = values[:, :, 1:-1, 1:-1]
        blurred = avg_pool2d(values, 3, stride=1).mul_(9 / 13).add_(inner, alpha=4 / 13).round_()
        _blend(inner, blurred, factor)


def turn_hue(values: Tensor, turns: Tensor) -> None:
    """Turns the hue by a share of the colour wheel. Only RGB has a hue."""
    if values.shape[1] != 3:
        return
    red, green, blue = values.split(1, dim=1)
    brightest = values.amax(dim=1, keepdim=True)
    chroma = brightest - values.amin(dim=1, keepdim=True)
    # The hue is in sixths of the wheel: red is at 0, green at 2 and blue at 4.
    hue = (red - green).add_(chroma, alpha=4)
    hue = torch.where(green == brightest, (blue - red).add_(chroma, alpha=2), hue)
    hue = torch.where(red == brightest, green - blue, hue)
    hue.div_(chroma.clamp(min=1)).add_(turns, alpha=6)
    # A channel is brightest within one sixth of its own hue, and darkest beyond two.
    own_hues = torch.arange(0, 6, 2, device=values.device).view(3, 1, 1)
    distance = torch.sub(hue, own_hues - 3, out=values).remainder_(6).sub_(3).abs_()
    darkness = distance.sub_(1).clamp_(0, 1)
    torch.addcmul(brightest, darkness, chroma, value=-1, out=values)
    values.mul_(255.999 / 255).floor_()  # torchvision's way from floats back to levels.


def drop_low_bits(values: Tensor, step: Tensor) -> None:
    """Posterizes: rounds down to multiples of `step`, which is a power of two."""
    values.div_(step).floor_().mul_(step)


def invert_from(values: Tensor, threshold: Tensor) -> None:
    """Solarizes: inverts the levels at or above `threshold`."""
    torch.where(values >= threshold, 255 - values, values, out=values)


def stretch_levels(values: Tensor) -> None:
    """Autocontrast: stretches each channel to the full range, unless it has only one level."""
    low = values.amin(dim=(2, 3), keepdim=True)
    spread = values.amax(dim=(2, 3), keepdim=True) - low
    flat = spread == 0
    step = (spread * (1 / 255)).masked_fill_(flat, 1)
    values.sub_(low.masked_fill_(flat, 0)).div_(step).clamp_(0, 255).floor_()
