"""Has a service of its own answer one request, so that the caller need not import torch."""

from contextlib import closing

from workbench_core.api.calls import errors_for_python
from workbench_core.api.progress import progress_display
from workbench_core.client.service import Service
from workbench_core.spec.protocol.base import ReplyT, Request


def ask_service(request: Request[ReplyT], progress: bool) -> ReplyT:
    with errors_for_python(), closing(Service()) as service, progress_display(progress) as display:
        return service.ask(request, display.show_progress)
