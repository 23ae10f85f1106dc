"""Provides drawn graphs, and the templates that they start from."""

from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.graph_traits import tied_paths
from workbench_core.backend.models.providers.base import Provider
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import DRAWABLE, Family
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import outputs_of


class GraphProvider(Provider):
    """Builds a model from its nodes. Their sizes follow the data, so nothing needs adapting."""

    def suits(self, spec: ModelSpec, family: Family) -> bool:
        return family in DRAWABLE

    def build(self, request: ModelRequest) -> BuiltModel:
        nodes = request.spec.nodes
        model = build_model(
            nodes, request.shape, request.classes, request.seed, request.where, request.sizes
        )
        ties = [
            Snippet(f"model.get_submodule({head!r}).weight = model.get_submodule({table!r}).weight")
            for head, table in tied_paths(nodes)
        ]
        return BuiltModel(model, ties, outputs=len(outputs_of(nodes)))
