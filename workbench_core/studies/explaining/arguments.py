"""Checks what the command and the Python API are asked to explain."""

from pathlib import Path

from workbench_core.errors import InputError, suggest
from workbench_core.spec.protocol.explaining import (
    DEFAULT_PATCH,
    METHOD_TITLES,
    HeatMapChoice,
    Method,
)
from workbench_core.spec.protocol.origins import ImageFile, Origin, RunSample


def origin_from(run: Path, image: Path | None, sample: int | None) -> Origin:
    if image is not None and sample is None:
        return ImageFile(path=image.expanduser().absolute(), run=run)
    if sample is not None and image is None:
        return RunSample(run=run, index=sample)
    raise InputError("Name either an image file or the number of a sample to explain.")


def choice_from(
    method: Method, target: str | None, labelled: bool, layer: str | None, patch: float | None
) -> HeatMapChoice:
    """Refuses an argument that the others would leave without effect."""
    if method not in METHOD_TITLES:
        raise InputError(f"There is no method '{method}'. {suggest(str(method), METHOD_TITLES)}")
    if labelled and target is not None:
        raise InputError("Ask either for the labelled class or for one by its name, not for both.")
    if layer is not None and method != "grad-cam":
        raise InputError("Only Grad-CAM uses a layer. Leave the layer out, or change the method.")
    if patch is not None and method != "occlusion":
        raise InputError("Only occlusion uses a patch. Leave the patch out, or change the method.")
    return HeatMapChoice(method, target, labelled, layer, DEFAULT_PATCH if patch is None else patch)
