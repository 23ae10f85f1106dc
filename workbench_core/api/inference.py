"""Evaluating and predicting. A service does the work, so the caller need not import torch."""

import pickle
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np

from workbench_core.api.asking import ask_service
from workbench_core.api.calls import PathLike, warn
from workbench_core.api.new_samples import paths_in, samples_in, unwrap_loader
from workbench_core.api.results.evaluation import Evaluation
from workbench_core.api.results.predictions import Predictions, describe_problems
from workbench_core.api.run import Run, path_of
from workbench_core.client.live import Collate, LiveData, LiveModel, live_run
from workbench_core.errors import InputError
from workbench_core.spec.catalog.task_options import Sampling
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.experiment.own_code.references import absolute_input
from workbench_core.spec.protocol.inference import DirectInputs, EvaluateRequest
from workbench_core.spec.protocol.predicted_arrays import PredictArraysRequest
from workbench_core.store.run_code import running_code_of


def evaluate(
    run: Run | PathLike,
    split: str = "val",
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    device: str = "auto",
    trust: bool = False,
    code: CodeChoice | None = None,
    progress: bool = True,
) -> Evaluation:
    """Scores a run's weights on its `val`, `test` or `train` split, with 95% intervals.

    `model`, `data`, `collate`, `trust` and `code` are as in `resume`. `device` is like
    `train.device`. If that GPU is absent or full, the CPU takes its place, with a warning.
    """
    path = path_of(run)
    with (
        live_run(path, model=model, data=data, collate=collate, code=code) as places,
        running_code_of(path, trust=trust, code=code, data=places),
    ):
        scores = ask_service(EvaluateRequest(path, split, tuple(places), device), progress)
    warn([text for text in (scores.failure, scores.device_warning) if text])
    return Evaluation(scores)


def predict(
    run: Run | PathLike,
    inputs: object = None,
    *,
    text: str | Sequence[str] | None = None,
    seed: int | None = None,
    length: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    model: LiveModel | None = None,
    collate: Collate | None = None,
    device: str = "auto",
    trust: bool = False,
    code: CodeChoice | None = None,
    progress: bool = True,
) -> Predictions:
    """Applies a run's model to new samples, which are prepared as its validation samples were.

    `inputs` is a path or a list of paths, an array or a tensor with a sample in each row, PIL
    images, a Dataset, or a table's columns by name. For a GAN, it is a number of images to draw,
    and `seed` chooses their noise. A translator also takes one sentence or several as `text`.
    For a language model those are prompts, and `length`, `temperature` and `top_k` replace its
    run's task options.
    `collate` is the function that the run was trained with, if any. `model`, `trust` and `code`
    are as in `resume`, and `device` is as in `evaluate`.
    """
    inputs, collate = unwrap_loader(inputs, collate)
    paths = [absolute_input(each) for each in paths_in(inputs)]
    direct = _direct_inputs(
        text, seed, {"length": length, "temperature": temperature, "top_k": top_k}
    )
    if inputs is None and not (direct and direct.sentences):
        raise InputError("There is nothing to predict. Pass inputs, or for a model of text, text=.")
    if direct and inputs is not None and not paths:
        raise InputError("text= and seed= do not go with samples in memory. Leave them out.")
    if paths and collate is not None:
        raise InputError("collate= goes with samples in memory, and not with paths. Leave it out.")
    path = path_of(run)
    with (
        live_run(path, model=model, needs_data=False, code=code),
        running_code_of(path, trust=trust, code=code),
        tempfile.TemporaryDirectory() as folder,
    ):
        if trust:
            user_code.trust_references(paths)
        are_collated = collate is not None
        request = PredictArraysRequest(path, paths, Path(folder), are_collated, device, direct)
        if not paths and not direct:
            with request.samples_file.open("wb") as file:
                for sample in samples_in(inputs, collate):
                    pickle.dump(sample, file)
        reply = ask_service(request, progress)
        with np.load(request.arrays_file) as arrays:
            predictions = Predictions(reply, arrays)
    warn(reply.warnings)
    if reply.problems:
        warn([describe_problems(reply.problems)])
    return predictions


def _direct_inputs(
    text: object, seed: object, sampling: Mapping[str, object]
) -> DirectInputs | None:
    chosen = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in sampling.items()
        if value is not None
    }
    if text is None and seed is None and not chosen:
        return None
    if seed is not None and not isinstance(seed, Integral):
        raise InputError(f"seed= takes a whole number, and not {seed!r}.")
    given: list[object] = []
    if isinstance(text, Iterable) and not isinstance(text, str):
        given = list(text)
    elif text is not None:
        given = [text]
    sentences = tuple(each for each in given if isinstance(each, str))
    if len(sentences) != len(given):
        raise InputError("text= takes a sentence, or a list of sentences.")
    checked = Sampling.parse(chosen, "").model_dump(include=set(chosen))
    return DirectInputs(sentences=sentences, seed=None if seed is None else int(seed), **checked)
