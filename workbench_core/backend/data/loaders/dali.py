"""The loader `dali`: NVIDIA DALI decodes, crops, resizes, flips and normalises.

It works on the GPU if the run has one. The sample order and the random draws are those of the
other loaders, and reach the pipeline through `external_source`.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from nvidia.dali import Pipeline, fn, types
from torch import Tensor

from workbench_core.backend.data import images
from workbench_core.backend.data.framing import Placement
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.loaders.base import Loader
from workbench_core.backend.data.loaders.rows import Failures, Rows, RowStream
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample

_END_OF_IMAGE = b"\xff\xd9"

_SOURCES = ("encoded", "anchor", "extent", "placement")
"""The external sources that depend on a sample's image."""


class _Feed(NamedTuple):
    """What the pipeline is given for one batch."""

    samples: np.ndarray
    """The indices of the samples that could be read."""
    inputs: dict[str, list[np.ndarray]]
    """The values of each external source."""
    failures: Failures


class DaliLoader(Loader):
    """Runs a DALI pipeline. The augmentations that it lacks are done after it."""

    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        super().__init__(preprocessing, device, layout)
        self._on_gpu = device.type == "cuda"
        self._plan = preprocessing.augmentation
        inputs = self.dataset.inputs
        assert isinstance(inputs, Images)
        self._frame = inputs.frame
        is_cubic = inputs.interpolation == "bicubic"
        self._interpolation = types.INTERP_CUBIC if is_cubic else types.INTERP_LINEAR
        self._decodes = inputs.shape[0] in (1, 3)
        self._reads_jpegs = self._decodes and not inputs.conversion.windows_eight_bit
        """Whether JPEG files are fed as they are. DALI cannot apply a pixel window to them."""
        self._left_for_later = [
            operation.op
            for position, operation in self._plan.on_batch.items()
            if position not in self._plan.first_flips
        ]
        self._pipelines: dict[bool, Any] = {}
        """The idle pipelines, by whether they are for held-out data."""
        self.notes.append(f"DALI decodes on the {'GPU' if self._on_gpu else 'CPU'}.")
        if self._left_for_later:
            self.warnings.append(
                f"The DALI pipeline does not do {', '.join(self._left_for_later)}, so "
                "that is done after it."
            )

    def read(self, batches: Sequence[np.ndarray], epoch: int | None) -> RowStream:
        size = max([1, *map(len, batches)])
        held_out = epoch is None
        # It is put back only at the end, so one abandoned with batches in flight is never reused.
        pipeline = self._pipelines.pop(held_out, None)
        if pipeline is None or pipeline.max_batch_size < size:
            pipeline = self._build(size, epoch)
        pending: deque[_Feed] = deque()
        upcoming = deque(batches)
        while upcoming or pending:
            while upcoming and len(pending) < self.options.prefetch:
                pending.append(self._prepare(upcoming.popleft(), epoch))
                self._schedule(pipeline, pending[-1])
            try:
                batch = self._collect(pipeline, pending[0], epoch)
            except RuntimeError:
                # A JPEG that is damaged inside fails its whole batch, and the pipeline with it.
                pipeline = self._build(size, epoch)
                again = self._prepare(pending[0].samples, epoch, decode_here=True)
                pending[0] = again._replace(failures=pending[0].failures | again.failures)
                for feed in pending:
                    self._schedule(pipeline, feed)
                batch = self._collect(pipeline, pending[0], epoch)
            pending.popleft()
            if not (upcoming or pending):
                self._pipelines[held_out] = pipeline
            yield batch

    def close(self) -> None:
        super().close()
        self._pipelines.clear()

    def _finishes(self, epoch: int | None) -> bool:
        """Whether DALI does all of the work, down to the normalised floats."""
        return epoch is None or not self._left_for_later

    def _build(self, size: int, epoch: int | None) -> Any:
        _, height, width = self.dataset.shape
        pipeline = Pipeline(
            size,
            max(self.workers, 1),
            (self.device.index or 0) if self._on_gpu else None,
            prefetch_queue_depth=1,
            exec_dynamic=True,
        )
        with pipeline:
            encoded, anchor, extent, placement, mirror, upside_down = (
                fn.external_source(name=name, blocking=True)
                for name in (*_SOURCES, "mirror", "upside_down")
            )
            image = self._decode(encoded, anchor, extent, self._plan.crops(epoch))
            if self._plan.crops(epoch) or self._frame.only_stretches:
                image = fn.resize(image, size=[height, width], interp_type=self._interpolation)
            else:
                image = self._fit(image, placement)
            if any(flip.direction == "vertical" for flip in self._plan.first_flips.values()):
                image = fn.flip(image, horizontal=0, vertical=upside_down)
            if self._finishes(epoch):
                mean, std = self.preprocessing.scaling or (np.zeros(1), np.ones(1))
                image = fn.crop_mirror_normalize(
                    image,
                    mean=(255 * mean).tolist(),  # DALI's pixels run to 255, not to 1.
                    std=(255 * std).tolist(),
                    mirror=mirror,
                    output_layout="HWC" if self._channels_last else "CHW",
                )
            else:
                image = fn.flip(image, horizontal=mirror)
            # DALI would prune an input that no output uses, and then refuse to be fed it.
            pipeline.set_outputs(image, anchor, extent, placement, upside_down)
        pipeline.build()
        return pipeline

    def _decode(self, encoded: Any, anchor: Any, extent: Any, crops: bool) -> Any:
        """The image, or its crop. Unless it is grey or RGB, it is fed already decoded."""
        if not self._decodes:
            image = fn.reshape(encoded.gpu() if self._on_gpu else encoded, layout="HWC")
            return (
                fn.slice(
                    image, anchor, extent, axis_names="HW", out_of_bounds_policy="trim_to_shape"
                )
                if crops
                else image
            )
        decoder = {
            "device": "mixed" if self._on_gpu else "cpu",
            "output_type": types.GRAY if self.dataset.shape[0] == 1 else types.RGB,
        }
        if crops:  # Decodes only the blocks inside the crop.
            return fn.decoders.image_slice(encoded, anchor, extent, axis_names="HW", **decoder)
        return fn.decoders.image(encoded, **decoder)

    def _fit(self, image: Any, placement: Any) -> Any:
        """Resizes the part of the image that is shown, and pads it. See `_placement_rows`."""
        shown = fn.resize(
            image,
            roi_start=placement[0],
            roi_end=placement[1],
            roi_relative=True,
            size=placement[2],
            interp_type=self._interpolation,
        )
        return fn.slice(
            shown,
            start=fn.cast(placement[3], dtype=types.INT32),
            shape=[self._frame.height, self._frame.width],
            axis_names="HW",
            out_of_bounds_policy="pad",
        )

    def _prepare(self, samples: np.ndarray, epoch: int | None, decode_here: bool = False) -> _Feed:
        inputs: dict[str, list[np.ndarray]] = {name: [] for name in _SOURCES}
        readable = []
        failures = {}
        crop_draws = self._plan.crop_draws(samples, epoch)
        for index, draws in zip(samples.tolist(), crop_draws, strict=True):
            try:
                data, height, width = self._encoded(index, epoch, decode_here)
            except BadSample as error:
                failures[index] = str(error)
                continue
            box = np.array([0, 0, 1, 1], np.float32)  # In shares of the height and the width.
            if len(draws):
                base = self._plan.base_size(height, width)
                box[:] = np.divide(self._plan.box(draws, *base), (*base, *base))
            readable.append(index)
            inputs["encoded"].append(data)
            inputs["anchor"].append(box[:2])
            inputs["extent"].append(box[2:])
            inputs["placement"].append(_placement_rows(self._frame.place(height, width)))
        samples = np.array(readable, np.int64)
        flips = self._plan.flips(samples, epoch).astype(np.int32)
        for name, column in zip(("upside_down", "mirror"), flips.T, strict=True):
            inputs[name] = [np.array(value) for value in column]
        return _Feed(samples, inputs, failures)

    def _encoded(
        self, index: int, epoch: int | None, decode_here: bool
    ) -> tuple[np.ndarray, int, int]:
        """An image's bytes, height and width. All but plain JPEGs are decoded here, into PNM."""
        file = self.dataset.store.file(index)
        if file and self._reads_jpegs and not decode_here:
            jpeg = images.plain_jpeg(file)
            # DALI would fill in the rest of a truncated file, so look for its end marker.
            if jpeg and jpeg[0].rfind(_END_OF_IMAGE) > jpeg[0].rfind(images.START_OF_SCAN):
                return np.frombuffer(jpeg[0], np.uint8), *jpeg[1:]
        pixels = self.dataset.read(index, epoch or 0)
        height, width, channels = pixels.shape
        if not self._decodes:
            return np.ascontiguousarray(pixels), height, width
        header = f"P{5 if channels == 1 else 6}\n{width} {height}\n255\n".encode()
        return np.frombuffer(header + pixels.tobytes(), np.uint8), height, width

    def _schedule(self, pipeline: Any, feed: _Feed) -> None:
        if len(feed.samples):
            for name, values in feed.inputs.items():
                pipeline.feed_input(name, values)
            pipeline.schedule_run()

    def _collect(self, pipeline: Any, feed: _Feed, epoch: int | None) -> Rows:
        if not len(feed.samples):
            return Rows([], feed.samples, feed.failures)
        output: Tensor = torch.from_dlpack(pipeline.share_outputs()[0].as_tensor())
        pipeline.release_outputs()  # The dynamic executor leaves the memory to its last user.
        if not self._finishes(epoch):
            return Rows(output, feed.samples, feed.failures, done=self._plan.first_flips)
        if self._channels_last:
            output = output.permute(0, 3, 1, 2)
        return Rows(output, feed.samples, feed.failures, is_finished=True)


def _placement_rows(placement: Placement) -> np.ndarray:
    """Four pairs, each for the rows and the columns.

    They are where the shown part starts and ends, in shares of the image; its size in the frame;
    and where the frame starts, in pixels from that part's corner.
    """
    rows, columns = placement.in_frame
    start, end = np.array([[rows.start, columns.start], [rows.stop, columns.stop]])
    corner, size = (placement.top, placement.left), (placement.height, placement.width)
    shares = (np.array([start, end]) - corner) / size
    return np.array([*shares, end - start, -start], np.float32)
