"""The process that sees one job through. It has no parent, so it outlives every connection.

It is the parent of an ordinary worker, and writes down what that says for the laptop to fetch.
"""

import sys
from contextlib import suppress

from workbench_core.client.hosts.packets import JobState
from workbench_core.client.hosts.server.jobs import Job
from workbench_core.client.worker import Worker
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.protocol.messages import Failure
from workbench_core.store.commands import send_command
from workbench_core.store.lock import WriterLock


def keep(job: Job) -> None:
    lock = WriterLock(job.lock)
    if not lock.acquire() or job.state() is not None:
        return  # The call to start the job was repeated after a cut.
    state = JobState()
    job.set_state(state)

    def update(**changes: object) -> None:
        nonlocal state
        state = state.model_copy(update=changes)
        with suppress(InputError):  # A full disk is the worker's to report.
            job.set_state(state)

    order = job.order()
    worker = Worker()
    is_stopping = False
    try:
        worker.send(order)
        while worker.status is None:
            worker.wait(0.1, lambda *progress: update(progress=progress))
            if worker.started and not state.started:
                update(started=True)
            if not is_stopping and job.stop_file.exists():
                is_stopping = True
                if not (worker.started and send_command(order.path, "stop")):
                    worker.close_input()  # There is no run yet to send a command to.
        update(status=worker.status)
    except TrickbenchError as error:
        update(failure=Failure.from_error(error))
    finally:
        worker.shut_down()
        lock.release()


if __name__ == "__main__":
    keep(Job(sys.argv[1]))
