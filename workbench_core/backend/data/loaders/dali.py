"""NVIDIA DALI: decodes, crops, resizes, flips and normalises, on the GPU where there is one.

The order and the draws are ours, fed through `external_source`.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from nvidia.dali import Pipeline, fn, types
from torch import Tensor

from workbench_core.backend.data import images
from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.loaders.base import Batches, Loader
from workbench_core.backend.data.preprocessing import Preprocessing


class _Fed(NamedTuple):
    samples: np.ndarray
    """Those that could be read."""
    inputs: dict[str, list[np.ndarray]]


class DaliLoader(Loader):
    def __init__(
        self, preprocessing: Preprocessing, device: torch.device, layout: torch.memory_format
    ) -> None:
        super().__init__(preprocessing, device, layout)
        self._on_gpu = device.type == "cuda"
        self._nhwc = layout == torch.channels_last
        self._flips = preprocessing.first_flips
        self._left = [
            o.op for place, o in preprocessing.on_batch.items() if place not in self._flips
        ]
        self._pipelines: dict[bool, Any] = {}
        self.notes.append(f"DALI decodes on the {'GPU' if self._on_gpu else 'CPU'}.")
        if self._left:
            self.warnings.append(
                f"The DALI pipeline does not do {', '.join(self._left)}, so torchvision does that "
                "after it."
            )

    def load(self, batches: Sequence[np.ndarray], epoch: int | None = None) -> Batches:
        size, held_out = max(map(len, batches), default=1) or 1, epoch is None
        # Taken out while in use, so that one left with batches in flight is never used again.
        pipeline = self._pipelines.pop(held_out, None)
        if pipeline is None or pipeline.max_batch_size < size:
            pipeline = self._build(size, epoch)
        waiting: deque[_Fed] = deque()
        upcoming = deque(batches)
        while upcoming or waiting:
            while upcoming and len(waiting) < self.options.prefetch:
                waiting.append(self._prepare(upcoming.popleft(), epoch))
                self._schedule(pipeline, waiting[-1])
            try:
                batch = self._collect(pipeline, waiting[0], epoch)
            except RuntimeError:
                # A JPEG that is damaged inside fails its whole batch, and the pipeline with it.
                pipeline = self._build(size, epoch)
                waiting[0] = self._prepare(waiting[0].samples, epoch, decode_here=True)
                for fed in waiting:
                    self._schedule(pipeline, fed)
                batch = self._collect(pipeline, waiting[0], epoch)
            waiting.popleft()
            if not (upcoming or waiting):
                self._pipelines[held_out] = pipeline
            yield batch

    def close(self) -> None:
        self._pipelines.clear()

    def _finishes(self, epoch: int | None) -> bool:
        """Whether DALI does all of the work, down to the normalised floats."""
        return epoch is None or not self._left

    def _build(self, size: int, epoch: int | None) -> Any:
        channels, height, width = self.dataset.shape
        pipeline = Pipeline(
            size,
            max(self.workers, 1),
            (self.device.index or 0) if self._on_gpu else None,
            prefetch_queue_depth=1,
            exec_dynamic=True,
        )
        with pipeline:
            encoded, anchor, extent, mirror, upside = (
                fn.external_source(name=name, blocking=True)
                for name in ("encoded", "anchor", "extent", "mirror", "upside")
            )
            decoder = {
                "device": "mixed" if self._on_gpu else "cpu",
                "output_type": types.GRAY if channels == 1 else types.RGB,
            }
            if self.preprocessing.crops(epoch):  # Decodes only the blocks inside the crop.
                image = fn.decoders.image_slice(encoded, anchor, extent, axis_names="HW", **decoder)
            else:
                image = fn.decoders.image(encoded, **decoder)
            image = fn.resize(image, size=[height, width], interp_type=types.INTERP_LINEAR)
            if any(flip.direction == "vertical" for flip in self._flips.values()):
                image = fn.flip(image, horizontal=0, vertical=upside)
            if self._finishes(epoch):
                mean, std = self.preprocessing.scaling or (np.zeros(1), np.ones(1))
                image = fn.crop_mirror_normalize(
                    image,
                    mean=(255 * mean).tolist(),  # DALI's pixels run to 255, not to 1.
                    std=(255 * std).tolist(),
                    mirror=mirror,
                    output_layout="HWC" if self._nhwc else "CHW",
                )
            else:
                image = fn.flip(image, horizontal=mirror)
            pipeline.set_outputs(image, anchor, extent, upside)  # Unused inputs would be pruned.
        pipeline.build()
        return pipeline

    def _prepare(self, samples: np.ndarray, epoch: int | None, decode_here: bool = False) -> _Fed:
        inputs: dict[str, list[np.ndarray]] = {"encoded": [], "anchor": [], "extent": []}
        sound = []
        for index, draws in zip(
            samples.tolist(), self.preprocessing.crop_draws(samples, epoch), strict=True
        ):
            try:
                data, *size = self._encoded(index, epoch, decode_here)
            except images.BadSample as error:
                self.bad[index] = str(error)
                continue
            box = np.array([0, 0, 1, 1], np.float32)
            if len(draws):
                base = self.preprocessing.base_size(*size)
                box[:] = np.divide(self.preprocessing.box(draws, *base), base * 2)
            sound.append(index)
            inputs["encoded"].append(np.frombuffer(data, np.uint8))
            inputs["anchor"].append(box[:2])
            inputs["extent"].append(box[2:])
        samples = np.array(sound, np.int64)
        flips = self.preprocessing.flips(samples, epoch).astype(np.int32)
        for name, column in zip(("upside", "mirror"), flips.T, strict=True):
            inputs[name] = [np.array(value) for value in column]
        return _Fed(samples, inputs)

    def _encoded(self, index: int, epoch: int | None, decode_here: bool) -> tuple[bytes, int, int]:
        """A plain JPEG as it is. Anything else is decoded by us, and handed over as PNM."""
        file = None if decode_here else self.dataset.store.file(index)
        jpeg = images.plain_jpeg(file) if file else None
        # DALI would fill in the rest of a file that is cut short, so look for its end marker.
        if jpeg and jpeg[0].rfind(b"\xff\xd9") > jpeg[0].rfind(b"\xff\xda"):
            return jpeg
        pixels = self.dataset.read(index, epoch or 0)
        height, width, channels = pixels.shape
        head = f"P{5 if channels == 1 else 6}\n{width} {height}\n255\n".encode()
        return head + pixels.tobytes(), height, width

    def _schedule(self, pipeline: Any, fed: _Fed) -> None:
        if len(fed.samples):
            for name, values in fed.inputs.items():
                pipeline.feed_input(name, values)
            pipeline.schedule_run()

    def _collect(self, pipeline: Any, fed: _Fed, epoch: int | None) -> MicroBatch:
        if not len(fed.samples):
            return self.wrap(torch.empty(0), fed.samples)
        output: Tensor = torch.from_dlpack(pipeline.share_outputs()[0].as_tensor())
        pipeline.release_outputs()  # The dynamic executor leaves the memory to its last user.
        if not self._finishes(epoch):
            return self.finish(output, fed.samples, {}, epoch, done=self._flips)
        output = output.to(self.device)
        return self.wrap(output.permute(0, 3, 1, 2) if self._nhwc else output, fed.samples, epoch)
