"""Answers the requests that use a run's trained weights."""

from itertools import islice

from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.predict import predict, write_predictions
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.service.thumbnails import thumbnail
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.inference import (
    EvaluateRequest,
    Evaluation,
    PredictionPreview,
    PredictionPreviewRequest,
    PreviewedPrediction,
    SavedPredictions,
    SavePredictionsRequest,
)

_MOST_PREVIEWED = 60
_MOST_PREVIEWED_PROBLEMS = 5


@handles(EvaluateRequest)
def evaluate_run(request: EvaluateRequest, progress: Progress) -> Evaluation:
    trained = TrainedModel.load(request.run)
    dataset = preprocessing_for(trained.experiment, progress).dataset
    return evaluate(trained, dataset, request.split, progress)


@handles(PredictionPreviewRequest)
def preview_predictions(request: PredictionPreviewRequest, progress: Progress) -> PredictionPreview:
    trained = TrainedModel.load(request.run)
    problems: list[SampleProblem] = []
    shown = []
    warnings: list[str] = []
    predictions = predict(trained, request.inputs, problems, progress, warnings)
    for prediction in islice(predictions, _MOST_PREVIEWED):
        lines = prediction.answer.lines
        image = thumbnail(prediction.picture)
        shown.append(PreviewedPrediction(path=prediction.path, lines=lines, image=image))
    return PredictionPreview(
        run=request.run.name,
        titles=trained.task.caption_titles(),
        shown=shown,
        problems=problems[:_MOST_PREVIEWED_PROBLEMS],
        warnings=warnings,
    )


@handles(SavePredictionsRequest)
def save_predictions(request: SavePredictionsRequest, progress: Progress) -> SavedPredictions:
    trained = TrainedModel.load(request.run)
    problems: list[SampleProblem] = []
    warnings: list[str] = []
    predictions = predict(trained, request.inputs, problems, progress, warnings)
    count = write_predictions(trained, predictions, request.out, request.replace)
    return SavedPredictions(count=count, problems=problems, warnings=warnings)
