"""Answers what a lesson asks about a language model's guess at one token."""

from workbench_core.backend.demonstrations.next_token import guess_last_token
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.next_token import NextToken, NextTokenRequest


@handles(NextTokenRequest)
def guess_token(request: NextTokenRequest, progress: Progress) -> NextToken | None:
    return guess_last_token(request.run, request.text)
