"""Provides drawn graphs, and the templates that they start from."""

from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.providers.base import Provider
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.spec.catalog.tasks import DRAWABLE, Family
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import outputs_of


class GraphProvider(Provider):
    """Builds a model from its nodes. Their sizes follow the data, so nothing needs adapting."""

    def suits(self, spec: ModelSpec, family: Family) -> bool:
        return family in DRAWABLE

    def build(self, request: ModelRequest) -> BuiltModel:
        nodes = request.spec.nodes
        model = build_model(nodes, request.shape, request.classes, request.seed, request.where)
        return BuiltModel(model, outputs=len(outputs_of(nodes)))
