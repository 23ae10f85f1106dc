"""Answers the large viewer, and the requests for what a run's model goes by."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.inputs.base import Inputs, SavedInputs
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.data.stores import FileStore, Store
from workbench_core.backend.engine.moved_data import with_data_found
from workbench_core.backend.inference.explaining.heat_maps import (
    ImageInput,
    heat_map,
    why_no_heat_map,
)
from workbench_core.backend.inference.explaining.importance import check_request, measure_importance
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service import dataset_cache
from workbench_core.backend.service.handlers.samples import mask_of
from workbench_core.backend.service.originals import (
    LONGEST_SIDE,
    original_in,
    original_of,
    original_sample,
)
from workbench_core.backend.service.registry import handles
from workbench_core.backend.service.thumbnails import thumbnail
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_queries import kept_step
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.live import OTHER_DATA
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.explaining import (
    FullPicture,
    FullPictureRequest,
    HeatMap,
    HeatMapRequest,
    ImportanceRequest,
    Importances,
)
from workbench_core.spec.protocol.origins import ImageFile, RunSample
from workbench_core.spec.protocol.plan import Plan
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.contents import RunContents
from workbench_core.store.places import DATA_KEY, Places
from workbench_core.store.run import Run, read_contents

_OWN_PREPARATION = (
    "This run's own Dataset prepares its images, so a file cannot be prepared in the same way. "
    "Explain one of the run's samples instead."
)


class _OpenRun:
    """A run's file, and its data if that is asked for."""

    def __init__(self, path: Path, data: tuple[Path, ...], progress: Progress) -> None:
        self.path = path
        self.contents: RunContents = read_contents(path)
        self.experiment = experiment_of(self.contents.facts, pinned=True)
        if "plan" not in self.contents.facts:
            raise InputError(f"{path} has not begun to train. Resume it first.")
        self.plan = plan = Plan.of(self.contents.facts)
        saved = SavedInputs(plan.prediction_shape, plan.columns, plan.details)
        self.inputs: Inputs = reader_of(self.experiment.task).restore_inputs(saved)
        self._data = data
        self._progress = progress
        self._preprocessing: Preprocessing | None = None

    @property
    def why_no_heat_map(self) -> str:
        return why_no_heat_map(TASKS.get(self.experiment.task), self.inputs)

    @property
    def weights_step(self) -> int:
        """The step of the run's resulting weights, which may be its best and not its last."""
        checkpoints = list_checkpoints(self.path)
        saved = checkpoints[-1].step if checkpoints else Run(self.path, self.contents).steps
        return min(kept_step(self.contents.facts["tricks"]) or saved, saved)

    def preprocessing(self) -> Preprocessing:
        """The run's data as validation reads it. Raises `InputError` if it has changed since."""
        if self._preprocessing is None:
            preprocessing = self._find_data()
            options = preprocessing.dataset.options
            if options.draft == "on" and options.loader in ("auto", "fast"):
                preprocessing = preprocessing.drafted()
            if self.plan.validation_size is not None:
                preprocessing = preprocessing.held_out_at(*self.plan.validation_size)
            self._preprocessing = preprocessing
        return self._preprocessing

    def trained(self) -> TrainedModel:
        if self._preprocessing is None:  # Finding the data also finds the code.
            self.contents.facts = Places(self.contents.facts, self.path).facts()
        return TrainedModel.of(self.path, self.contents)

    def _find_data(self) -> Preprocessing:
        def listed(experiment: Experiment) -> Preprocessing:
            return dataset_cache.preprocessing_for(experiment, self._progress, allow_stale=True)

        def open_data(experiment: Experiment) -> SplitDataset:
            return listed(experiment).dataset

        facts = with_data_found(self.contents.facts, self.path, self._data, open_data)
        self.contents.facts = facts
        experiment = experiment_of(facts, pinned=True)
        fingerprint = facts["environment"]["data_fingerprint"]
        if open_data(experiment).fingerprint != fingerprint:
            dataset_cache.clear()  # The listing may be older than the run.
        if open_data(experiment).fingerprint == fingerprint:
            return listed(experiment)
        if "data" in live_sources(experiment):
            raise InputError(OTHER_DATA)
        raise InputError(
            "The data has changed since this run, so its samples would be other ones. Put it "
            "back, or name a copy of it as it was with --data.",
            DATA_KEY,
        )


@handles(FullPictureRequest)
def read_picture(request: FullPictureRequest, progress: Progress) -> FullPicture:
    origin = request.origin
    if isinstance(origin, RunSample):
        return _picture_of_sample(_OpenRun(origin.run, request.data, progress), origin.index)
    run = _OpenRun(origin.run, (), progress) if origin.run else None
    return _picture_of_file(run, origin.path)


@handles(HeatMapRequest)
def draw_heat_map(request: HeatMapRequest, progress: Progress) -> HeatMap:
    origin = request.origin
    if origin.run is None:
        raise InputError("A heat map needs a run. Choose one.")
    run = _OpenRun(origin.run, request.data, progress)
    if reason := run.why_no_heat_map:
        raise InputError(reason)
    if isinstance(origin, ImageFile):
        sample = _input_of_file(run, origin.path)
    else:
        sample = _input_of_sample(run, origin.index)
    with run.trained().on(request.device) as trained:
        found = heat_map(trained, sample, request.choice, progress, run.path.name, run.weights_step)
    picture = None
    if request.with_picture and isinstance(origin, ImageFile):
        picture = _picture_of_file(run, origin.path)
    elif request.with_picture and isinstance(origin, RunSample):
        picture = _picture_of_sample(run, origin.index)
    return found.model_copy(update={"picture": picture})


@handles(ImportanceRequest)
def rank_columns(request: ImportanceRequest, progress: Progress) -> Importances:
    run = _OpenRun(request.run, request.data, progress)
    check_request(request, run.inputs)
    preprocessing = run.preprocessing()
    with run.trained().on(request.device) as trained:
        return measure_importance(trained, preprocessing, request, progress)


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except BadSample as error:
        raise InputError(f"Cannot read {name} as an image: {error}.") from None


def _input_of_sample(run: _OpenRun, index: int) -> ImageInput:
    preprocessing = run.preprocessing()
    dataset = preprocessing.dataset
    if not 0 <= index < len(dataset.store):
        raise InputError(
            f"This run's data has no sample {index}. Give a number from 0 to "
            f"{len(dataset.store) - 1}."
        )
    with _reading(dataset.store.name(index)):
        values = preprocessing.base(index, None)
        unpadded = _unpadded(dataset.inputs, dataset.store, index)
        return ImageInput(values, unpadded, dataset.targets.classes_in(index), [])


def _input_of_file(run: _OpenRun, path: Path) -> ImageInput:
    if not run.inputs.are_images:
        raise InputError(_OWN_PREPARATION)
    store, options = FileStore("", [str(path)]), run.experiment.data
    with _reading(path):
        values, _ = run.inputs.new_samples_in(store, options)[0].read()
        unpadded = _unpadded(run.inputs, store, 0)
    return ImageInput(values, unpadded, [], list(run.inputs.warnings_about_new(store, options)))


def _unpadded(inputs: Inputs, store: Store, index: int) -> tuple[slice, slice]:
    if isinstance(inputs, Images) and inputs.fit == "pad":
        return inputs.frame.place(*store.header(index)[1:]).in_frame
    return slice(None), slice(None)


def _picture_of_sample(run: _OpenRun, index: int) -> FullPicture:
    values = _input_of_sample(run, index).values
    dataset = run.preprocessing().dataset
    name = dataset.store.name(index)
    model_input = dataset.inputs.picture(values)
    if model_input is None:
        raise InputError(f"{name} is no image.")
    with _reading(name):
        original = original_sample(dataset, index) or original_of(model_input)
        target = dataset.targets.view(index)
    height, width = run.plan.input_shape[-2:]
    return FullPicture(
        name=name,
        original=original,
        model_input=thumbnail(model_input, LONGEST_SIDE),
        target=target.caption,
        classes=dataset.classes,
        mask=mask_of(target, height, width),
        boxes=target.boxes,
        target_size=(height, width),
        why_no_heat_map=run.why_no_heat_map,
    )


def _picture_of_file(run: _OpenRun | None, path: Path) -> FullPicture:
    store = FileStore("", [str(path)])
    if run is None or not isinstance(run.inputs, Images):
        with _reading(path):
            original = original_of(store.read(0, 0))
        reason = "" if run is None else run.why_no_heat_map or _OWN_PREPARATION
        return FullPicture(name=str(path), original=original, why_no_heat_map=reason)
    with _reading(path):
        values, _ = run.inputs.new_samples_in(store, run.experiment.data)[0].read()
        original = original_in(store, 0, run.inputs)
    return FullPicture(
        name=str(path),
        original=original,
        model_input=thumbnail(run.inputs.picture(values), LONGEST_SIDE),
        why_no_heat_map=run.why_no_heat_map,
    )
