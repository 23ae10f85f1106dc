"""Provides the built-in models that cannot be drawn as graphs."""

from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from workbench_core.backend.models import zoo
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.providers.base import ImportProvider
from workbench_core.backend.models.request import ModelRequest
from workbench_core.spec.catalog.tasks import Family
from workbench_core.spec.experiment.model import ModelSpec


class _CodedModel(NamedTuple):
    family: Family
    constructor: Callable[..., nn.Module]


_MODELS = {
    "seq2seq": _CodedModel("words", zoo.Seq2Seq),
    "small-mask-rcnn": _CodedModel("masks", zoo.small_mask_rcnn),
}


class CodedProvider(ImportProvider):
    """Calls a class or function of `zoo.py` with the sizes that the task works out."""

    def suits(self, spec: ModelSpec, family: Family) -> bool:
        return _MODELS[str(spec.source)].family == family

    def constructor(self, request: ModelRequest) -> Call:
        arguments = {**request.sizes, **request.spec.options.arguments}
        return Call(_MODELS[request.source].constructor, **arguments)
