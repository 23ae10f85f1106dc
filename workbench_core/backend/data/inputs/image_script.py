"""Writes the lines of an exported script that read, augment and normalise images."""

import math
from textwrap import indent

import numpy as np
from PIL import Image, ImageOps

from workbench_core.backend.data import affine, augment, images, keyed
from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.conversion import Conversion
from workbench_core.backend.data.framing import Frame
from workbench_core.backend.data.images import to_pixels
from workbench_core.backend.data.scaling import Scaling
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet, join

_NORMALISE = """\
mean, std = np.array(MEAN)[:, None, None], np.array(STD)[:, None, None]
offset, scale = inputs.new_tensor(-mean / std), inputs.new_tensor(1 / (255 * std))
torch.addcmul(offset, inputs, scale, out=inputs)"""
_FIT = """\
images = []
frame = {frame!r}
for index in samples:
    image = {read}
    images.append(frame.place(*{size}).to_frame(image, {resize}, fill=0))"""
_CROP = """\
images = []
crop = {crop}
for index, draws in zip(samples, crop_draws({draws}), strict=True):
    image = {read}
    image = resize(image, *base_size(*image.shape[:2], {most_pixels}))
    top, left, height, width = base_box(crop, draws, *image.shape[:2], {even_from})
    images.append(resize(image[top : top + height, left : left + width], {size}))"""


def read_image(file: str, channels: int, at_least: int) -> np.ndarray:
    """Upright pixels. A JPEG is decoded at 1/2, 1/4 or 1/8 size, down to sides of `at_least`."""
    with Image.open(file) as image:
        upright = image.getexif().get(0x0112, 1) == 1
        if upright and image.mode in ("RGB", "L"):
            image.draft("L" if channels == 1 else "RGB", (at_least, at_least))
        return to_pixels(ImageOps.exif_transpose(image), channels)


def read_converted(file: str, channels: int, at_least: int, conversion: Conversion) -> np.ndarray:
    """Like `read_image`, for images of any depth and any number of channels."""
    start = images.first_bytes(file)
    if start.startswith(images.JPEG_SIGNATURE):
        values = read_image(file, 1 if channels == 1 else 3, at_least)
    else:
        values = images.read_values(file, start, channels)
    return conversion.apply(values, channels)


def upright_size(file: str, pixels: np.ndarray) -> tuple[int, int]:
    """An image's full height and width. Those of its `pixels` are smaller if it is a draft."""
    if images.first_bytes(file).startswith(images.JPEG_SIGNATURE):
        with Image.open(file) as image:
            if image.getexif().get(0x0112, 1) == 1:
                return image.height, image.width
    return pixels.shape[0], pixels.shape[1]


def inputs_snippet(
    plan: AugmentPlan,
    frame: Frame,
    scaling: Scaling | None,
    from_files: bool,
    conversion: Conversion | None,
) -> Snippet:
    """Makes `inputs`, with the same arithmetic as the loaders.

    `conversion` is None if the files are ordinary 8-bit images, which Pillow alone can read.
    """
    parts = [
        _reading(plan, frame, from_files, conversion),
        Snippet(f"pixels = np.array(images, np.uint8).reshape(-1, {_size(plan)}, {plan.shape[0]})"),
        Snippet("pixels = torch.from_numpy(pixels).to(self.device).permute(0, 3, 1, 2)"),
    ]
    if plan.for_gpu().on_batch:
        parts.append(_block("if epoch is not None and len(samples):", _augmenting(plan)))
    parts.append(
        Snippet("inputs = pixels.to(torch.float32, memory_format=torch.contiguous_format)")
    )
    if scaling is None:
        parts.append(Snippet("inputs /= 255"))
    else:
        parts.append(Snippet(_NORMALISE, constants=scaling.script_constants()))
    return join(*parts)


def transforms_snippet(plan: AugmentPlan) -> Snippet:
    """Makes `transforms`, with which masks and boxes follow the augmentation."""
    appends = []
    for position, operation in plan.on_batch.items():
        if matrices := affine.MATRICES.get(operation.op):
            options, draws = _namespace(operation.arguments), _draws(plan, position)
            call = f"{matrices.__name__}({options.lines}, {draws.lines}, {_size(plan)})"
            appends.append(
                Snippet(
                    f"transforms.append({call})", helpers=(matrices,), includes=(options, draws)
                )
            )
    start = Snippet("transforms = []")
    if not appends:
        return start
    return join(start, _block("if epoch is not None:", join(*appends)))


def _reading(
    plan: AugmentPlan, frame: Frame, from_files: bool, conversion: Conversion | None
) -> Snippet:
    """Makes `images`, a list of arrays at the model's size."""
    resizing = _fitting(_read_one(plan, from_files, conversion, epoch=None), frame, from_files)
    if plan.crop is None:
        return resizing
    read = _read_one(plan, from_files, conversion, epoch=0)
    crop, draws = _namespace(plan.crop), _draws(plan, plan.crop_position)
    lines = _CROP.format(
        crop=crop.lines,
        draws=draws.lines,
        read=read.lines,
        most_pixels=plan.most_base_pixels,
        even_from="np.inf" if math.isinf(plan.even_from) else plan.even_from,
        size=_size(plan) + _mode(frame.interpolation),
    )
    helpers = (augment.crop_draws, augment.base_size, augment.base_box)
    cropping = Snippet(lines, helpers=helpers, includes=(crop, draws, read))
    uncropped = 'epoch is None or self.device.type != "cpu"' if plan.gpu_crops else "epoch is None"
    return join(_block(f"if {uncropped}:", resizing), _block("else:", cropping))


def _fitting(read: Snippet, frame: Frame, from_files: bool) -> Snippet:
    """Makes `images` by fitting whole images to the frame."""
    mode = _mode(frame.interpolation)
    if frame.only_stretches:
        arguments = f"{read.lines}, {frame.height}, {frame.width}{mode}"
        lines = f"images = [resize({arguments}) for index in samples]"
        return Snippet(lines, helpers=(images.resize,), includes=(read,))
    size = Snippet("image.shape[:2]")
    if from_files:
        size = Snippet("upright_size(self.files[index], image)", helpers=(upright_size,))
    resize = Snippet("resize")
    if mode:
        resize = Snippet(f"partial(resize{mode})", imports=("from functools import partial",))
    lines = _FIT.format(read=read.lines, frame=frame, size=size.lines, resize=resize.lines)
    return Snippet(lines, helpers=(images.resize, Frame), includes=(read, size, resize))


def _mode(interpolation: str) -> str:
    """The last argument of `resize`, with its comma. It is left out where it is the default."""
    return "" if interpolation == "bilinear" else f", mode={interpolation!r}"


def _read_one(
    plan: AugmentPlan, from_files: bool, conversion: Conversion | None, epoch: int | None
) -> Snippet:
    if not from_files:
        return Snippet("self.samples[index]")
    arguments = f"self.files[index], {plan.shape[0]}, {plan.decoded_side(epoch)}"
    if conversion is None:
        return Snippet(f"read_image({arguments})", helpers=(read_image,))
    return Snippet(
        f"read_converted({arguments}, Conversion(**CONVERSION))",
        helpers=(read_converted,),
        constants={"CONVERSION": conversion._asdict()},
    )


def _augmenting(plan: AugmentPlan) -> Snippet:
    """Changes `pixels` with the functions that a run uses on the script's device."""
    on_cpu, on_gpu = _calls(plan, on_cpu=True), _calls(plan.for_gpu(), on_cpu=False)
    if on_cpu.lines == on_gpu.lines:
        return on_cpu
    if not on_cpu.lines:
        return _block("if not pixels.is_cpu:", on_gpu)
    return join(_block("if pixels.is_cpu:", on_cpu), _block("else:", on_gpu))


def _calls(plan: AugmentPlan, on_cpu: bool) -> Snippet:
    calls = []
    for position, operation in plan.on_batch.items():
        function = plan.function(operation, on_cpu)
        options, draws = _namespace(operation.arguments), _draws(plan, position)
        call = f"{function.__name__}(pixels, {options.lines}, {draws.lines})"
        calls.append(Snippet(call, helpers=(function,), includes=(options, draws)))
    return join(*calls)


def _block(header: str, body: Snippet) -> Snippet:
    return Snippet(f"{header}\n{indent(body.lines, '    ')}", includes=(body,))


def _size(plan: AugmentPlan) -> str:
    return ", ".join(map(str, plan.shape[1:]))


def _draws(plan: AugmentPlan, position: int) -> Snippet:
    if position != plan.alternating:
        return _draws_in("epoch", position)
    first_epoch = _draws_in("0", position)
    return Snippet(
        f"alternating_draws({first_epoch.lines}, epoch)",
        helpers=(augment.alternating_draws,),
        includes=(first_epoch,),
    )


def _draws_in(epoch: str, position: int) -> Snippet:
    return Snippet(
        f"partial(uniform, samples, SEED, AUGMENT, {epoch}, {position})",
        imports=("from functools import partial",),
        helpers=(keyed.uniform, (keyed, "AUGMENT")),
    )


def _namespace(options: Options) -> Snippet:
    arguments = ", ".join(f"{key}={value!r}" for key, value in options.to_table().items())
    return Snippet(f"SimpleNamespace({arguments})", imports=("from types import SimpleNamespace",))
