"""Answers what the lessons' views ask about a network's layers."""

from workbench_core.backend.demonstrations.learned_change import learned_change
from workbench_core.backend.demonstrations.starting_point import first_features, weight_changes
from workbench_core.backend.demonstrations.upsampling import upsampling
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.layer_views import (
    FirstFeatures,
    FirstFeaturesRequest,
    LearnedChange,
    LearnedChangeRequest,
    Upsampling,
    UpsamplingRequest,
    WeightChange,
    WeightChangesRequest,
)


@handles(WeightChangesRequest)
def compare_weights(request: WeightChangesRequest, progress: Progress) -> list[WeightChange]:
    return weight_changes(request.experiment, request.run)


@handles(LearnedChangeRequest)
def read_learned_change(request: LearnedChangeRequest, progress: Progress) -> LearnedChange | None:
    return learned_change(request.experiment, request.run)


@handles(FirstFeaturesRequest)
def read_features(request: FirstFeaturesRequest, progress: Progress) -> FirstFeatures | None:
    return first_features(request.experiment)


@handles(UpsamplingRequest)
def trace_upsampling(request: UpsamplingRequest, progress: Progress) -> Upsampling | None:
    return upsampling(request.experiment, request.run)
