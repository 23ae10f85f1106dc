"""The service process. It answers the requests that need torch, one at a time."""

import os
from importlib import import_module

from workbench_core.backend.engine.priority import lower_priority
from workbench_core.backend.engine.process_memory import lasting_imports
from workbench_core.errors import TrickbenchError, first_line


def import_handlers() -> None:
    with lasting_imports():
        import_module("torch._dynamo")  # Meta tensors would import it, and delay their reply.
        import_module("workbench_core.backend.service.dispatch")


def serve() -> None:
    from workbench_core.backend.engine.pipes import ParentLink
    from workbench_core.spec.protocol.messages import ServiceJob, ServiceReply

    parent = ParentLink(on_close=lambda: os._exit(0))
    import_handlers()
    import torch

    from workbench_core.backend.service.dispatch import handle, request_in

    all_threads = torch.get_num_threads()
    while True:
        job = parent.receive()
        assert isinstance(job, ServiceJob)
        try:
            request = request_in(job)
            # A request that follows every edit must leave a core to the window.
            torch.set_num_threads(1 if request.interactive else all_threads)
            parent.send(
                ServiceReply(answer=request.dump_reply(handle(request, parent.send_progress)))
            )
        except TrickbenchError as error:
            parent.send_error(error)
        except Exception as error:
            parent.send_error(TrickbenchError(f"{type(error).__name__}: {first_line(error)}"))


if __name__ == "__main__":
    lower_priority()
    serve()
