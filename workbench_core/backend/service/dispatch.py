"""The table that gives each type of request its handler."""

from collections.abc import Callable
from typing import Any

from workbench_core.backend.service.handlers import (
    data,
    demonstrations,
    exports,
    inference,
    machine,
    models,
    shapes,
    training,
    tricks,
)
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.data import (
    AuditRequest,
    AugmentationPreviewRequest,
    DataFilesRequest,
    DataSummaryRequest,
    LoaderBenchmarkRequest,
    SampleImagesRequest,
)
from workbench_core.spec.protocol.demonstrations import DemonstrationRequest
from workbench_core.spec.protocol.exports import ExportRequest, SaveScriptRequest, ScriptTextRequest
from workbench_core.spec.protocol.inference import (
    EvaluateRequest,
    PredictionPreviewRequest,
    SavePredictionsRequest,
)
from workbench_core.spec.protocol.machine import (
    CudaRequest,
    DevicesRequest,
    QueueDevicesRequest,
    RankCountRequest,
    ResourcesRequest,
)
from workbench_core.spec.protocol.models import (
    LayerOutputRequest,
    ModelNamesRequest,
    ParameterCountRequest,
    ShapesRequest,
)
from workbench_core.spec.protocol.training import TrainRequest, TrialRequest, WarmUpRequest
from workbench_core.spec.protocol.tricks import TricksRequest

HANDLERS: dict[type[Request[Any]], Callable[[Any, Progress], Any]] = {
    DevicesRequest: machine.devices,
    CudaRequest: machine.cuda_support,
    QueueDevicesRequest: machine.queue_devices,
    RankCountRequest: machine.count_ranks,
    ResourcesRequest: machine.resources,
    DataSummaryRequest: data.summarise_data,
    DataFilesRequest: data.list_files,
    AugmentationPreviewRequest: data.preview_augmentation,
    SampleImagesRequest: data.sample_images,
    AuditRequest: data.audit_data,
    LoaderBenchmarkRequest: data.time_loaders,
    ShapesRequest: shapes.report_models,
    ModelNamesRequest: models.model_names,
    ParameterCountRequest: models.count_parameters,
    LayerOutputRequest: models.layer_output,
    TricksRequest: tricks.check_tricks,
    ExportRequest: exports.export_run,
    ScriptTextRequest: exports.script_text,
    SaveScriptRequest: exports.save_script,
    EvaluateRequest: inference.evaluate_run,
    PredictionPreviewRequest: inference.preview_predictions,
    SavePredictionsRequest: inference.save_predictions,
    TrialRequest: training.trial,
    WarmUpRequest: training.warm_up,
    TrainRequest: training.train,
    DemonstrationRequest: demonstrations.demonstrate,
}


def handle(request: Request[ReplyT], progress: Progress = ignore_progress) -> ReplyT:
    """Answers a request in this process."""
    return HANDLERS[type(request)](request, progress)
