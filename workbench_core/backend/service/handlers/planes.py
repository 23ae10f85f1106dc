"""Answers the requests about data whose samples are points in a plane."""

from workbench_core.backend.data.plane import survey_plane
from workbench_core.backend.demonstrations.thinned_networks import thinned_networks
from workbench_core.backend.service.dataset_cache import preprocessing_for
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.planes import (
    LabelledPoint,
    PlaneSamples,
    PlaneSamplesRequest,
    ThinnedNetworks,
    ThinnedNetworksRequest,
)
from workbench_core.store.boundary import Points


@handles(PlaneSamplesRequest)
def plane_samples(request: PlaneSamplesRequest, progress: Progress) -> PlaneSamples | None:
    dataset = preprocessing_for(request.experiment, progress, allow_stale=True).dataset
    if dataset.inputs.plane_names is None or not dataset.targets.one_class_each:
        return None
    plane, (training, validation) = survey_plane(dataset)
    return PlaneSamples(
        names=plane.names,
        low=plane.low,
        high=plane.high,
        sizes=plane.samples,
        classes=dataset.classes,
        training=_listed(training.points),
        validation=_listed(validation.points),
    )


def _listed(points: Points) -> list[LabelledPoint]:
    pairs = zip(points.positions.tolist(), points.labels.tolist(), strict=True)
    return [(x, y, label) for (x, y), label in pairs]


@handles(ThinnedNetworksRequest)
def thin_out(request: ThinnedNetworksRequest, progress: Progress) -> ThinnedNetworks:
    return thinned_networks(request.run, request.draws)
