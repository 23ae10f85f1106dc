"""Requests by name, for the callers that are not typed yet."""

from functools import partial
from typing import Any

from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.by_name import TYPES, request_named, untyped


def _answer(question: str, experiment: Any, progress: Any, **details: Any) -> Any:
    request = request_named(question, experiment, details)
    return untyped(question, request, handle(request, progress))


QUESTIONS = {name: partial(_answer, name) for name in TYPES}
