"""What a run's model goes by. A service does the work, so the caller need not import torch."""

import os
from numbers import Integral, Real
from pathlib import Path

from workbench_core.api.asking import ask_service
from workbench_core.api.calls import PathLike, checking_arguments
from workbench_core.api.results.explaining import FeatureImportance, HeatMap
from workbench_core.api.run import Run, path_of
from workbench_core.client.live import Collate, LiveData, LiveModel, live_run
from workbench_core.errors import InputError
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.protocol.explaining import (
    DEFAULT_REPEATS,
    HeatMapRequest,
    ImportanceRequest,
    Method,
)
from workbench_core.store.run_code import running_code_of
from workbench_core.studies.explaining.arguments import choice_from, origin_from


def explain(
    run: Run | PathLike,
    image: PathLike | None = None,
    *,
    sample: int | None = None,
    method: Method = "grad-cam",
    target: str | None = None,
    labelled: bool = False,
    layer: str | None = None,
    patch: float | None = None,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    device: str = "auto",
    trust: bool = False,
    code: CodeChoice | None = None,
    progress: bool = True,
) -> HeatMap:
    """Shows where a run's model looked in an image file, or in the numbered `sample` of its data.

    `method` is "grad-cam", "occlusion" or "integrated-gradients". The class is the predicted one,
    the one that `target` names, or the `labelled` one. `layer` is Grad-CAM's. `patch` is the side
    of occlusion's patch, as a share of the input's. The other arguments are as in `evaluate`.
    """
    if image is not None and not isinstance(image, str | os.PathLike):
        raise InputError("The image must be a file's path. For the run's own data, use sample=.")
    if not isinstance(target, str | None) or not isinstance(layer, str | None):
        raise InputError("target= and layer= take names. Give them as text.")
    if not isinstance(patch, Real | None):
        raise InputError("patch= takes a share of the input's side, such as 0.2.")
    path = path_of(run)
    with checking_arguments():
        origin = origin_from(path, None if image is None else Path(image), sample)
    choice = choice_from(method, target, labelled, layer, patch)
    with (
        live_run(path, model=model, data=data, needs_data=image is None, code=code) as places,
        running_code_of(path, trust=trust, code=code, data=places),
    ):
        request = HeatMapRequest(origin, choice, tuple(places), device, with_picture=True)
        return HeatMap(ask_service(request, progress))


def feature_importance(
    run: Run | PathLike,
    split: str = "val",
    *,
    repeats: int = DEFAULT_REPEATS,
    by_loss: bool = False,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    device: str = "auto",
    trust: bool = False,
    code: CodeChoice | None = None,
    progress: bool = True,
) -> FeatureImportance:
    """Measures how much worse a run's model does when each column of its table is shuffled.

    Each is shuffled `repeats` times among the rows of `split`. `by_loss` measures the loss in
    place of the task's main score. The other arguments are as in `evaluate`.
    """
    if not isinstance(repeats, Integral):
        raise InputError(f"repeats cannot be {repeats!r}. Give a whole number.")
    path = path_of(run)
    with (
        live_run(path, model=model, data=data, collate=collate, code=code) as places,
        running_code_of(path, trust=trust, code=code, data=places),
    ):
        request = ImportanceRequest(path, split, int(repeats), by_loss, tuple(places), device)
        return FeatureImportance(ask_service(request, progress))
