"""The service process. It answers the requests that need torch, one at a time."""

import gc
import os

from workbench_core.backend.engine.priority import lower_priority
from workbench_core.errors import TrickbenchError, first_line


def main() -> None:
    lower_priority()
    from workbench_core.backend.engine.pipes import ParentLink
    from workbench_core.spec.protocol.messages import ServiceJob, ServiceReply

    parent = ParentLink(on_close=lambda: os._exit(0))
    import torch._dynamo  # Meta tensors would import it on first use, and delay that reply.

    from workbench_core.backend.service.dispatch import handle, request_in

    all_threads = torch.get_num_threads()
    gc.freeze()  # A full collection would walk all of torch's objects, and delay a reply.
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
    main()
