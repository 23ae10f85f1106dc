"""Answers one laptop's calls, on standard input and output, until the connection ends."""

import os
import select
import sys
from contextlib import suppress
from pathlib import Path

from workbench_core.client.health import check_installation
from workbench_core.client.hosts import packets
from workbench_core.client.hosts.packets import Done, Packet, read_packet, write_packet
from workbench_core.client.hosts.server import files
from workbench_core.client.hosts.server.jobs import Job
from workbench_core.client.service import Service
from workbench_core.errors import InputError, RunFailed, TrickbenchError, first_line
from workbench_core.spec.protocol.messages import Failure
from workbench_core.store.disk import explain_write_error

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_IDLE_SECONDS = 600
"""A laptop that has gone to sleep says no goodbye, and its service would keep a GPU's memory."""
_CHECKS_OF_THE_WINDOW = ("Qt's libraries", "display")


def serve() -> None:
    if sys.platform == "win32":
        raise InputError("Windows cannot be a host. Use a machine with Linux or macOS.")
    _Server().run()


class _Server:
    def __init__(self) -> None:
        # The packets use private copies, so that nothing else can read from them or print to them.
        self._calls = os.fdopen(os.dup(_STDIN), "rb")
        self._replies = os.fdopen(os.dup(_STDOUT), "wb")
        os.dup2(_STDERR, _STDOUT)
        os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
        self._service = Service()

    def run(self) -> None:
        try:
            self._replies.write(packets.GREETING + packets.VERSION.encode() + b"\n")
            self._replies.flush()
            while self._has_input(_IDLE_SECONDS):
                write_packet(self._replies, self._reply_to(read_packet(self._calls)))
        except (EOFError, ConnectionError):
            pass
        finally:
            self._service.close()
            with suppress(OSError):
                self._replies.close()

    def _has_input(self, timeout: float = 0) -> bool:
        """A laptop sends nothing while it waits for a reply. Input then means that it has left."""
        return bool(select.select([self._calls], [], [], timeout)[0])

    def _report(self, activity: str, done: int, total: int) -> None:
        write_packet(self._replies, packets.Working(progress=(activity, done, total)))

    def _reply_to(self, call: Packet) -> Packet:
        try:
            return self._handle(call) or Done()
        except TrickbenchError as error:
            failure = error
        except OSError as error:
            failure = RunFailed(explain_write_error(error, Path(error.filename or "a file")))
        except Exception as error:  # If this process died, the laptop would repeat the call.
            failure = RunFailed(f"{type(error).__name__}: {first_line(error)}")
        return packets.Refused(failure=Failure.from_error(failure))

    def _handle(self, call: Packet) -> Packet | None:
        match call:
            case packets.Locate():
                return packets.Folders(home=str(Path.home()), jobs=str(files.jobs_folder()))
            case packets.Examine():
                return self._examine()
            case packets.Ask(job=job):
                return packets.Answer(answer=self._service.do(job, self._report, self._has_input))
            case packets.Offer():
                return files.take_offer(call)
            case packets.Put():
                files.put(call)
            case packets.Seal(folder=folder):
                files.seal(folder)
            case packets.PutCode():
                return files.put_code(call)
            case packets.Start():
                self._service.close()  # It has checked the data, and would idle beside the run.
                Job(call.job).start(call)
            case packets.Follow():
                return Job(call.job).follow(call)
            case packets.ListResults():
                return files.list_results(call.job)
            case packets.Get():
                return files.get(call)
            case packets.Remove():
                Job(call.job).remove()
            case _:
                raise InputError(f"{type(call).__name__} is not a call.")
        return None

    def _examine(self) -> packets.Checks:
        checks = []
        self._report("Training a few steps", 0, 0)
        for check in check_installation(self._has_input):
            if check.name not in _CHECKS_OF_THE_WINDOW:
                checks.append(check)
                self._report(f"Checked {check.name}", 0, 0)
        return packets.Checks(checks=checks)
