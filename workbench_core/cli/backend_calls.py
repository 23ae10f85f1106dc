"""Answers a service request in this process, with a progress display."""

from workbench_core.cli.progress import cancellable_progress
from workbench_core.spec.protocol.base import ReplyT, Request


def handle_here(request: Request[ReplyT]) -> ReplyT:
    with cancellable_progress() as progress:
        from workbench_core.backend.service.dispatch import handle  # This imports torch.

        return handle(request, progress)
