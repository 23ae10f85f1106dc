"""Makes calls to a host, and connects again whenever the connection is cut."""

import time
from collections.abc import Callable
from typing import TypeVar

from workbench_core.client.hosts.known import check_host_name, saved_hosts
from workbench_core.client.hosts.packets import Packet, Refused, Working
from workbench_core.client.hosts.ssh import HostError, HostUnreachable, Ssh
from workbench_core.errors import Cancelled, error_of
from workbench_core.spec.protocol.base import Progress, ignore_progress

ReplyT = TypeVar("ReplyT", bound=Packet)

_POLL_SECONDS = 0.05
_GREETING_SECONDS = 120
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 15


class Connection:
    """A line to one host, for use by one thread at a time. It opens with the first call.

    A host that has never answered is an error. One that has is waited for, however long it takes.
    """

    def __init__(self, host: str) -> None:
        check_host_name(host)
        self.host = host
        self.progress: Progress = ignore_progress
        self.cancelled: Callable[[], bool] = lambda: False
        """Is asked often during a call, which raises `Cancelled` once it is true."""
        self.on_change: Callable[[], None] = lambda: None
        """Is called when `is_cut` has changed."""
        self.is_cut = False
        self._has_answered = False
        self._ssh: Ssh | None = None

    def call(self, call: Packet, reply_type: type[ReplyT]) -> ReplyT:
        """Waits for the reply, and raises the host's error if there is one."""
        reply = self._call_until_answered(call)
        if isinstance(reply, Refused):
            failure = reply.failure
            raise error_of(f"On {self.host}: {failure.error}", failure.exit_status, failure.key)
        if not isinstance(reply, reply_type):
            raise HostError(f"{self.host} gave the wrong answer. Install the same version on both.")
        return reply

    def pause(self, seconds: float) -> None:
        """Waits, unless the work is cancelled."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._raise_if_cancelled()
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        if self._ssh is not None:
            self._ssh.close()
            self._ssh = None

    def _call_until_answered(self, call: Packet) -> Packet:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                return self._call_once(call)
            except HostUnreachable:
                if not self._has_answered:
                    raise
            self._set_cut(True)
            self.progress(f"Connecting to {self.host} again", 0, 0)
            self.pause(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _call_once(self, call: Packet) -> Packet:
        self._raise_if_cancelled()
        if self._ssh is None:
            self._ssh = Ssh(self.host, saved_hosts().get(self.host, ""))
        deadline = time.monotonic() + _GREETING_SECONDS
        try:
            self._ssh.send(call)
            while True:
                packet = self._ssh.receive(_POLL_SECONDS)
                if self._ssh.greeted:
                    self._has_answered = True
                    self._set_cut(False)
                elif time.monotonic() > deadline:
                    raise HostUnreachable(
                        f"{self.host} does not answer. Check that 'ssh {self.host} trickbench "
                        "--version' works without asking anything."
                    )
                if isinstance(packet, Working):
                    self.progress(*packet.progress)
                elif packet is not None:
                    return packet
                self._raise_if_cancelled()
        except BaseException:
            # The host may still be at work, and its reply must not reach a later call.
            self.close()
            raise

    def _set_cut(self, is_cut: bool) -> None:
        if is_cut != self.is_cut:
            self.is_cut = is_cut
            self.on_change()

    def _raise_if_cancelled(self) -> None:
        if self.cancelled():
            raise Cancelled("Cancelled.")
