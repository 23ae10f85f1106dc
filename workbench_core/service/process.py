"""The service process: answers the window's questions that need torch, one at a time."""

import os

from workbench_core.engine.pipes import ParentLink, lower_priority
from workbench_core.errors import TrickbenchError, first_line


def main() -> None:
    lower_priority()
    parent = ParentLink(lambda: os._exit(0))
    from workbench_core.experiment.experiment import Experiment
    from workbench_core.service.questions import QUESTIONS

    while True:
        request = parent.receive()
        try:
            experiment = Experiment.from_table(request["experiment"], copies=request["copies"])
            answer = QUESTIONS[request["question"]]
            parent.send(answer=answer(experiment, parent.send_progress, **request["details"]))
        except TrickbenchError as error:
            parent.send_error(error)
        except Exception as error:
            parent.send_error(TrickbenchError(f"{type(error).__name__}: {first_line(error)}"))


if __name__ == "__main__":
    main()
