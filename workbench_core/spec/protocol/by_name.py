"""Requests by name, with dicts for replies, for the callers that are not typed yet."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol import (
    data,
    demonstrations,
    exports,
    inference,
    machine,
    models,
    training,
    tricks,
)
from workbench_core.spec.protocol.base import Request

TYPES: dict[str, Any] = {
    "devices": machine.DevicesRequest,
    "cuda": machine.CudaRequest,
    "free_devices": machine.QueueDevicesRequest,
    "ranks": machine.RankCountRequest,
    "machine": machine.ResourcesRequest,
    "data": data.DataSummaryRequest,
    "files": data.DataFilesRequest,
    "preview": data.AugmentationPreviewRequest,
    "pictures": data.SampleImagesRequest,
    "audit": data.AuditRequest,
    "race": data.LoaderBenchmarkRequest,
    "shapes": models.ShapesRequest,
    "features": models.LayerOutputRequest,
    "library": models.ModelNamesRequest,
    "parameters": models.ParameterCountRequest,
    "tricks": tricks.TricksRequest,
    "export": exports.ExportRequest,
    "code": exports.ScriptTextRequest,
    "script": exports.SaveScriptRequest,
    "evaluate": inference.EvaluateRequest,
    "guesses": inference.PredictionPreviewRequest,
    "predictions": inference.SavePredictionsRequest,
    "trial": training.TrialRequest,
    "warm_up": training.WarmUpRequest,
    "train": training.TrainRequest,
    "demonstration": demonstrations.DemonstrationRequest,
}


def request_named(name: str, experiment: Experiment, details: Any) -> Request[Any]:
    given = {"experiment": experiment, "seed": experiment.seed, **details}
    for key in ("run", "out"):
        if given.get(key):
            given[key] = Path(given[key])
    given["inputs"] = list(map(Path, given.get("inputs", [])))
    return TYPES[name](**{f.name: given[f.name] for f in fields(TYPES[name]) if f.name in given})


def untyped(name: str, request: Request[Any], reply: Any) -> Any:
    value: Any = request.dump_reply(reply)
    if name == "files":
        return list(map(str, value))
    if name == "shapes":
        for report in value.values():
            del report["box" if report["box"] is None else "figures"]
    if name in ("guesses", "predictions"):
        value["problems"] = [list(each.values()) for each in value["problems"]]
    if name in ("preview", "pictures", "guesses", "features"):
        holders = value["shown"] if name == "guesses" else [value] if name == "features" else value
        for each in holders:
            for key in ("views", "image", "maps"):
                each.update(each.pop(key, None) or {})
    return value
