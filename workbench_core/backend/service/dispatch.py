"""Passes each request to its handler. Every module in `handlers/` is imported for that."""

import importlib
import pkgutil
from typing import Any

from workbench_core.backend.service import handlers
from workbench_core.backend.service.registry import HANDLERS
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.messages import ServiceJob

for _module in pkgutil.iter_modules(handlers.__path__, f"{handlers.__name__}."):
    importlib.import_module(_module.name)


def handle(request: Request[ReplyT], progress: Progress = ignore_progress) -> ReplyT:
    """Answers a request in this process."""
    return HANDLERS[type(request)](request, progress)


def request_in(job: ServiceJob) -> Request[Any]:
    """The request that a job from the parent carries."""
    types = {request_type.__name__: request_type for request_type in HANDLERS}
    return types[job.name].load(job.fields)
