"""Provides `file.py:Class`: a model from the user's own Python file."""

from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext
from workbench_core.backend.models.providers.base import ImportProvider
from workbench_core.backend.models.request import ModelRequest
from workbench_core.backend.models.user_class import UserClass
from workbench_core.spec.experiment.user_code import split_reference


class UserFileProvider(ImportProvider):
    """Calls the user's class with those of the data's sizes that it has parameters for."""

    def constructor(self, request: ModelRequest) -> Call:
        reference = split_reference(request.source)
        assert reference is not None, "The entry's pattern accepts nothing else."
        user_class = UserClass(*reference)
        parameters = user_class.parameters()
        sizes = {name: size for name, size in request.sizes.items() if name in parameters}
        context = LayerContext((request.shape,), request.classes)
        given = {**sizes, **request.spec.options.arguments}
        return user_class.call(given, context, override_defaults=True)
