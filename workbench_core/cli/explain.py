"""The command `trickbench explain`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, Code, DataPlaces, ModelDevice, RunFile, Trust
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.out_files import OutFiles, check_out_files, write_out_files
from workbench_core.cli.output import print_cells, print_json
from workbench_core.errors import InputError
from workbench_core.spec.protocol.explaining import (
    DEFAULT_PATCH,
    DEFAULT_REPEATS,
    HeatMap,
    HeatMapRequest,
    ImportanceRequest,
    Importances,
    Method,
)
from workbench_core.store.run_code import running_code_of
from workbench_core.studies.explaining import wording
from workbench_core.studies.explaining.arguments import choice_from, origin_from


def explain(
    path: RunFile,
    image: Annotated[
        Path | None, typer.Argument(metavar="[IMAGE]", help="An image file to explain.")
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="In place of IMAGE: a sample of the run's data, counted from 0."
        ),
    ] = None,
    method: Annotated[
        Method | None, typer.Option(help="How to make the heat map. The default is grad-cam.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--class", metavar="NAME", help="The class to explain, if not the predicted."),
    ] = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Explain the class that the sample is labelled with.")
    ] = False,
    layer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Grad-CAM's layer. --json lists those that it can use."),
    ] = None,
    patch: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help=f"The side of occlusion's patch. The default is {DEFAULT_PATCH} of the input's.",
        ),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="val|test|train", help="For a table: the rows. The default is val."),
    ] = None,
    repeats: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help=f"For a table: the shuffles of each column. The default is {DEFAULT_REPEATS}.",
        ),
    ] = None,
    by_loss: Annotated[
        bool, typer.Option("--by-loss", help="For a table: measure the loss, not the main score.")
    ] = False,
    outs: OutFiles = None,
    data: DataPlaces = None,
    device: ModelDevice = "auto",
    trust: Trust = False,
    code: Code = None,
    as_json: AsJson = False,
) -> None:
    """Show where a run's model looked in an image, or which columns of a table it relies on."""
    check_out_files(outs)
    places = tuple(data or ())
    if image is None and sample is None:
        of_images = {"method": method, "class": target, "layer": layer, "patch": patch}
        _refuse(of_images | {"labelled": labelled or None}, "needs an IMAGE or --sample. Name one")
        repeats = DEFAULT_REPEATS if repeats is None else repeats
        request = ImportanceRequest(path, split or "val", repeats, by_loss, places, device)
        with running_code_of(path, trust=trust, code=code, data=places):
            importances = handle_here(request)
        _report_importances(importances, as_json, outs)
        return
    of_tables = {"split": split, "repeats": repeats, "by-loss": by_loss or None}
    _refuse(of_tables, "is for tables, and not for an image. Leave it out")
    if image is not None:
        _refuse({"data": data or None}, "is not needed for an image file. Leave it out")
    origin = origin_from(path, image, sample)
    choice = choice_from(method or "grad-cam", target, labelled, layer, patch)
    with running_code_of(path, trust=trust, code=code, data=places):
        heat_map = handle_here(HeatMapRequest(origin, choice, places, device, with_picture=True))
    _report_heat_map(heat_map, as_json, outs)


def _refuse(options: Mapping[str, object], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name} {reason}.")


def _report_importances(importances: Importances, as_json: bool, outs: list[Path] | None) -> None:
    if as_json:
        print_json(importances.model_dump())
    else:
        notes = [*importances.notes, wording.IMPORTANCE_CAUTION]
        print(wording.describe_importances(importances), *notes, sep="\n", end="\n\n")
        print_cells(wording.readable_importances(importances))
    table = wording.importance_table(importances)
    write_out_files(outs, table, lambda figures: figures.importance_figure(importances))


def _report_heat_map(heat_map: HeatMap, as_json: bool, outs: list[Path] | None) -> None:
    if as_json:
        print_json(wording.heat_map_json(heat_map))
    else:
        print(*wording.heat_map_sentences(heat_map), sep="\n")
        if not outs:
            print("To see the map, add --out map.png.")
    table = wording.heat_map_table(heat_map)
    write_out_files(outs, table, lambda figures: figures.heat_map_figure(heat_map))
