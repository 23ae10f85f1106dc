"""The service process: answers the window's questions that need torch, one at a time."""

import gc
import os

from workbench_core.backend.engine.pipes import ParentLink, lower_priority
from workbench_core.errors import TrickbenchError, first_line


def main() -> None:
    lower_priority()
    parent = ParentLink(lambda: os._exit(0))
    import torch._dynamo  # Meta tensors would import it on first use.

    from workbench_core.backend.service.dispatch import HANDLERS, handle

    types = {each.__name__: each for each in HANDLERS}
    threads = torch.get_num_threads()
    gc.freeze()  # A full collection would walk all of torch, and hold an answer up.
    while True:
        message = parent.receive()
        try:
            request = types[message["name"]].load(message["fields"])
            # What every edit asks must leave a core to the window.
            torch.set_num_threads(1 if request.interactive else threads)
            parent.send(answer=request.dump_reply(handle(request, parent.send_progress)))
        except TrickbenchError as error:
            parent.send_error(error)
        except Exception as error:
            parent.send_error(TrickbenchError(f"{type(error).__name__}: {first_line(error)}"))


if __name__ == "__main__":
    main()
