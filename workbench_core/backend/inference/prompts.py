"""Has a trained language model continue prompts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from workbench_core.backend.inference.trained import NOT_FINITE, TrainedModel
from workbench_core.backend.tasks.base import TaskPrediction
from workbench_core.backend.tasks.language_model import LanguageModel, Written
from workbench_core.errors import InputError
from workbench_core.spec.catalog.task_options import Sampling
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.inference import DirectInputs


def continue_prompts(
    trained: TrainedModel,
    paths: list[Path],
    direct: DirectInputs,
    progress: Progress,
    warnings: list[str],
) -> Iterator[tuple[str, TaskPrediction]]:
    """The name of each prompt, with its continuation. Each line of a file is a prompt.

    The seed rises by one from prompt to prompt, so a repeated prompt gets different texts.
    """
    task = trained.task
    assert isinstance(task, LanguageModel)
    own = task.options.model_dump(include=set(Sampling.specs()))
    sampling = Sampling.parse(own | direct.sampling, "")
    prompts = [(f"prompt {number}", text) for number, text in enumerate(direct.sentences, 1)]
    for path in paths:
        prompts += _prompts_in(path)
    if not prompts:
        raise InputError("There is nothing to continue. Give a prompt, or a text file of prompts.")
    if trained.failure:
        warnings.append(trained.failure)
    warnings += dict.fromkeys(each for _, text in prompts for each in task.prompt_warnings(text))
    first_seed = trained.experiment.seed if direct.seed is None else direct.seed

    def write(number: int, device: torch.device) -> Written:
        def report(tokens: int) -> None:
            progress("Writing", number * sampling.length + tokens, len(prompts) * sampling.length)

        settings = sampling.model_copy(update={"prompt": prompts[number][1]})
        with torch.no_grad():
            return task.write(trained.predictor, settings, first_seed + number, device, report)

    for number, (name, prompt) in enumerate(prompts):
        written = trained.device.run(partial(write, number))
        if not written.is_complete:
            raise InputError(NOT_FINITE)
        yield name, TaskPrediction([(prompt, written.text)], [prompt, written.text])


def _prompts_in(path: Path) -> list[tuple[str, str]]:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Name a text file with a prompt on each line, "
            "or give the prompt itself as text."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the prompts in that encoding.") from None
    return [(f"{path}, line {number}", line) for number, line in enumerate(lines, 1) if line]
