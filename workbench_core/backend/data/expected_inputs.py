"""The preprocessing that pretrained weights were trained with, and the options that it settles."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from workbench_core.backend.data.inputs.base import SavedInputs
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.scaling import IMAGENET
from workbench_core.errors import InputError
from workbench_core.spec.catalog.augmentations import Normalise, Operation
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.plan import Plan
from workbench_core.store import hdf5

FRAMING_OPTIONS = ("image_size", "resize", "interpolation", "crop_share")
"""The options of `[data]` whose `auto` follows the weights."""


@dataclass(frozen=True, kw_only=True)
class ExpectedInputs:
    """The images that a set of weights expects. Its fields are named as the options are."""

    image_size: tuple[int, int]
    resize: str = "squash"
    interpolation: str = "bilinear"
    crop_share: float = 1.0
    mean: tuple[float, ...] | None = None
    """It is None, like `std`, if the weights expect pixels from 0 to 1."""
    std: tuple[float, ...] | None = None

    def with_framing(self, options: DataOptions) -> DataOptions:
        """The options, with the weights' own value for each `auto` among `FRAMING_OPTIONS`."""
        left_open = [name for name in FRAMING_OPTIONS if getattr(options, name) == "auto"]
        if options.resize not in ("auto", self.resize) and "crop_share" in left_open:
            left_open.remove("crop_share")  # Whoever asks for padding wants the whole image.
        return options.model_copy(update={name: getattr(self, name) for name in left_open})

    def with_normalisation(self, options: DataOptions, channels: int) -> DataOptions:
        """The options, ending in a `normalise` whose `auto` values are the weights' own."""
        if self.mean is None or self.std is None:
            return options
        given = _normalise_in(options)
        expected = {"mean": _for_channels(self.mean, channels)}
        expected["std"] = _for_channels(self.std, channels)
        normalise = given or Normalise()
        settled = {name: expected[name] for name, value in normalise if value == "auto"}
        others = options.augment[:-1] if given else options.augment
        last = Operation("normalise", normalise.model_copy(update=settled))
        return options.model_copy(update={"augment": (*others, last)})

    def warnings(self, options: DataOptions, channels: int) -> Iterator[str]:
        """Says so if the experiment asks for other statistics than the weights expect."""
        given = _normalise_in(options)
        if given is None or self.mean is None or self.std is None:
            return
        for name, expected in (("mean", self.mean), ("std", self.std)):
            value = getattr(given, name)
            value = IMAGENET[name] if value == "imagenet" else value
            if value == "auto":
                continue
            if value == "data" or _differ(value, expected, channels):
                yield (
                    f"The pretrained weights expect the mean {_listed(self.mean)} and the std "
                    f"{_listed(self.std)}, and data.augment normalises by others. Set the mean "
                    "and the std of 'normalise' to 'auto' to use theirs."
                )
                return


def expected_inputs(experiment: Experiment) -> ExpectedInputs | None:
    """What the pretrained weights of the experiment's one model expect, if that is known."""
    spec, *others = experiment.models.values()
    if others or spec.weights is None or experiment.data.first_rules:
        return None
    return spec.provider.load()().expected_inputs(spec)


def inputs_of_run(path: Path) -> ExpectedInputs | None:
    """The preprocessing of the run at `path`, if it can be read and was trained on images."""
    try:
        with hdf5.reading(path) as file:
            plan = Plan.of({"plan": hdf5.read_fact(file, "plan").value})
        inputs = Images.restore(SavedInputs(plan.input_shape, plan.columns, plan.details))
    except InputError:
        return None
    if inputs is None:
        return None
    return ExpectedInputs(
        image_size=(inputs.frame.height, inputs.frame.width),
        resize=inputs.fit,
        interpolation=inputs.interpolation,
        crop_share=inputs.crop_share,
        mean=tuple(plan.scaling.mean) if plan.scaling else None,
        std=tuple(plan.scaling.std) if plan.scaling else None,
    )


def _normalise_in(options: DataOptions) -> Normalise | None:
    if options.augment and isinstance(options.augment[-1].arguments, Normalise):
        return options.augment[-1].arguments
    return None


def _for_channels(values: tuple[float, ...], channels: int) -> tuple[float, ...]:
    """One value for each channel. If the numbers differ, each channel gets the average."""
    return values if len(values) == channels else (fmean(values),) * channels


def _differ(first: tuple[float, ...], second: tuple[float, ...], channels: int) -> bool:
    pairs = zip(_for_channels(first, channels), _for_channels(second, channels), strict=True)
    return any(abs(one - other) > 0.005 for one, other in pairs)


def _listed(values: tuple[float, ...]) -> str:
    return f"[{', '.join(f'{value:.3g}' for value in values)}]"
