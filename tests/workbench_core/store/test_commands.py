"""The writer's lock, and the commands that viewers send to the writer."""

from contextlib import closing

import pytest

from workbench_core.store.commands import CommandInbox, rate_command, send_command
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock


@pytest.fixture
def lock(tmp_path):
    """The held lock of the run `run.h5`."""
    lock = WriterLock(LiveFolder(tmp_path / "run.h5").lock)
    assert lock.acquire()
    yield lock
    lock.release()


def test_only_one_writer_holds_the_lock_at_a_time(tmp_path, lock):
    folder = LiveFolder(tmp_path / "run.h5")
    assert folder.has_writer()
    assert not WriterLock(folder.lock).acquire(0.05)
    lock.release()
    assert not folder.has_writer()
    assert not send_command(tmp_path / "run.h5", "stop")


def test_commands_arrive_once_and_in_order_and_other_lines_are_ignored(tmp_path, lock):
    path = tmp_path / "run.h5"
    send_command(path, "stop")  # This is from before the session, and must not end it.
    with closing(CommandInbox(LiveFolder(path))) as inbox:
        for line in ("pause", "explode", "lr -1", rate_command(1e-5), "continue"):
            assert send_command(path, line)
        assert inbox.take() == ["pause", "lr 1e-05", "continue"]
        assert inbox.take() == []
