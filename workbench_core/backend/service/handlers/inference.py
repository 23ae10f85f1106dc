"""Answers the requests that use a run's trained weights."""

from itertools import islice

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.engine.moved_data import with_data_found
from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.marks import marks_on
from workbench_core.backend.inference.predict import Prediction, predict, write_predictions
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.inference.worst import start_of_text
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.service.thumbnails import thumbnail
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.inference import (
    EvaluateRequest,
    Evaluation,
    PredictionPreview,
    PredictionPreviewRequest,
    PreviewedPrediction,
    SampleImage,
    SampleImagesRequest,
    SavedPredictions,
    SavePredictionsRequest,
)
from workbench_core.store.image_folder import free_folder_beside
from workbench_core.store.run import read_contents

_MOST_PREVIEWED_PROBLEMS = 5


@handles(EvaluateRequest)
def evaluate_run(request: EvaluateRequest, progress: Progress) -> Evaluation:
    def open_data(experiment: Experiment) -> SplitDataset:
        return preprocessing_for(experiment, progress).dataset

    contents = read_contents(request.run)
    contents.facts = with_data_found(contents.facts, request.run, request.data, open_data)
    trained = TrainedModel.of(request.run, contents)
    dataset = open_data(trained.experiment)
    with trained.on(request.device) as placed:
        return evaluate(placed, dataset, request.split, progress)


@handles(SampleImagesRequest)
def sample_images(request: SampleImagesRequest, progress: Progress) -> list[SampleImage]:
    def open_data(experiment: Experiment) -> SplitDataset:
        return preprocessing_for(experiment, progress, allow_stale=True).dataset

    facts = with_data_found(read_contents(request.run).facts, request.run, request.data, open_data)
    experiment = experiment_of(facts, pinned=True)
    preprocessing = preprocessing_for(experiment, progress, allow_stale=True)
    found = []
    for index in request.samples:
        try:
            image = thumbnail(preprocessing.picture(index))
        except BadSample:
            image = None
        path = preprocessing.dataset.store.name(index)
        text = start_of_text(TASKS.get(experiment.task), preprocessing, index)
        found.append(SampleImage(path=path, image=image, text=text))
    return found


@handles(PredictionPreviewRequest)
def preview_predictions(request: PredictionPreviewRequest, progress: Progress) -> PredictionPreview:
    problems: list[SampleProblem] = []
    warnings: list[str] = []
    with TrainedModel.load(request.run).on(request.device) as trained:
        predictions = predict(trained, request.inputs, problems, progress, warnings, request.direct)
        first_predictions = list(islice(predictions, request.most + 1))
    return PredictionPreview(
        run=request.run.name,
        titles=trained.task.caption_titles(),
        shown=[_previewed(prediction) for prediction in first_predictions[: request.most]],
        problems=problems[:_MOST_PREVIEWED_PROBLEMS],
        warnings=warnings + trained.device_warnings,
        explanation=trained.task.explain_predictions(),
        class_names=trained.classes,
        has_more=len(first_predictions) > request.most,
        continues_prompts=trained.task.entry.predicts_from == "prompt",
    )


def _previewed(prediction: Prediction) -> PreviewedPrediction:
    shows_input = prediction.input_picture is not None
    image = thumbnail(prediction.input_picture if shows_input else prediction.picture)
    return PreviewedPrediction(
        path=prediction.path,
        lines=prediction.answer.lines,
        image=image,
        id=f"{prediction.id.column} {prediction.id.value}" if prediction.id else None,
        shows_input=shows_input,
        marks=marks_on(image, prediction.answer.overlay) if shows_input else None,
    )


@handles(SavePredictionsRequest)
def save_predictions(request: SavePredictionsRequest, progress: Progress) -> SavedPredictions:
    problems: list[SampleProblem] = []
    warnings: list[str] = []
    folder = free_folder_beside(request.out)
    with TrainedModel.load(request.run).on(request.device) as trained:
        predictions = predict(trained, request.inputs, problems, progress, warnings, request.direct)
        count = write_predictions(trained, predictions, request.out, request.replace)
    warnings += trained.device_warnings
    return SavedPredictions(
        count=count,
        problems=problems,
        warnings=warnings,
        images=folder if folder.exists() else None,
        explanation=trained.task.explain_predictions(),
    )
