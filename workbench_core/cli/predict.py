"""The command `trickbench predict`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import Code, ModelDevice, RunFile, Trust
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_table
from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.own_code.references import absolute_input
from workbench_core.spec.protocol.inference import (
    DirectInputs,
    PredictionPreview,
    PredictionPreviewRequest,
    SavedPredictions,
    SavePredictionsRequest,
)
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run_code import running_code_of

_CONTROL_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def predict(
    path: RunFile,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT...",
            help="Images, folders, a table, arrays, sentences, or a Dataset as file.py:Name. For a "
            "GAN, a number of images to draw.",
            show_default=False,
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="The new file for the table. Only the answers to --text need none.",
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SENTENCE", help="A text to translate, classify or continue. May be repeated."
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The seed of a GAN's noise or a language model's draws. By default the run's.",
        ),
    ] = None,
    length: Annotated[
        int | None, typer.Option(metavar="N", help="How many tokens a language model adds.")
    ] = None,
    temperature: Annotated[
        float | None,
        typer.Option(metavar="T", help="How freely it draws them. 0 always takes the likeliest."),
    ] = None,
    top_k: Annotated[
        int | None,
        typer.Option(metavar="K", help="It draws from this many of the likeliest. 0 allows all."),
    ] = None,
    device: ModelDevice = "auto",
    trust: Trust = False,
    code: Code = None,
) -> None:
    """Apply a run's model to new samples, and write its predictions to a table."""
    if not (inputs or text):
        raise InputError(
            "There is nothing to predict. Name files, or for a GAN a number of images, or give a "
            "model of text a sentence or a prompt with --text."
        )
    if out is not None:
        refuse_existing(out)
    elif inputs:
        raise InputError("The predictions need a file to go to. Add --out FILE.csv.")
    inputs = [absolute_input(each) for each in inputs or ()]
    direct = DirectInputs(
        sentences=tuple(text or ()), seed=seed, length=length, temperature=temperature, top_k=top_k
    )
    with running_code_of(path, trust=trust, code=code):
        if trust:
            user_code.trust_references(inputs)
        if out is None:
            count = len(direct.sentences)
            _print_answers(handle_here(PredictionPreviewRequest(path, [], device, direct, count)))
            return
        saved = handle_here(SavePredictionsRequest(path, inputs, out, device=device, direct=direct))
    _print_doubts(saved)
    print(f"Wrote {saved.count:,} predictions to {out}")
    if saved.images is not None:
        print(f"Their images are in {saved.images}")
    if saved.explanation:
        print(saved.explanation)


def _print_answers(preview: PredictionPreview) -> None:
    _print_doubts(preview)
    if preview.continues_prompts:
        print("\n\n---\n\n".join(_printable("".join(each.lines)) for each in preview.shown))
        return
    print_table([each.lines[:2] for each in preview.shown], preview.titles[:2])


def _printable(text: str) -> str:
    """A model may write any byte, and a terminal would obey the control codes among them."""
    return _CONTROL_CODE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def _print_doubts(reply: PredictionPreview | SavedPredictions) -> None:
    for warning in reply.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    for problem in reply.problems:
        print(f"Left out {problem.path}: {problem.reason}.", file=sys.stderr)
