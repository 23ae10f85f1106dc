"""A real SLURM cluster of one node, with its own key, socket and configuration in a folder.

SLURM listens on every interface, so it is only started in a network of loopback alone. That needs a
second address, or the C library takes it for one without IPv4. As root:

    unshare --net sh -c 'ip link set lo up && ip address add 127.0.0.2/8 dev lo &&
        pytest -m exhaustive tests/workbench_core/studies/test_cluster.py'
"""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import wait_for

_PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
_CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig={folder}/plugstack.conf
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=main Nodes=localhost Default=YES State=UP
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


@contextmanager
def one_node_cluster(monkeypatch):
    """SLURM's commands reach this cluster, and no other, until the block ends."""
    if missing := [name for name in _PROGRAMS if shutil.which(name) is None]:
        pytest.skip(f"needs {missing[0]}, from Debian's slurm-wlm and munge")
    if os.geteuid() != 0:
        pytest.skip("needs root, for slurmd")
    interfaces = [name for name, stats in psutil.net_if_stats().items() if stats.isup]
    addresses = [each.address for each in psutil.net_if_addrs()["lo"]]
    if interfaces != ["lo"] or "127.0.0.2" not in addresses:
        pytest.skip("needs a network of its own; tests/support/slurm.py has the command")
    with ExitStack() as stack:
        # A socket's path must be short, so this is not pytest's folder.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        _configure(folder)
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        stack.enter_context(_daemon(munged))
        wait_for((folder / "munge.socket").exists, 10)
        stack.enter_context(_daemon(["slurmctld", "-D"]))
        stack.enter_context(_daemon(["slurmd", "-D", "-N", "localhost"]))
        wait_for(lambda: slurm("sinfo", "--noheader", "--format=%T") == "idle", 30)
        stack.callback(_cancel_jobs)
        yield


def _configure(folder):
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    (folder / "munge.key").chmod(0o600)
    (folder / "state").mkdir()
    (folder / "spool").mkdir()
    with (
        socket.create_server(("127.0.0.1", 0)) as controller,
        socket.create_server(("127.0.0.1", 0)) as node,
    ):
        text = _CONFIGURATION.format(
            folder=folder,
            user=getpass.getuser(),
            controller_port=controller.getsockname()[1],
            node_port=node.getsockname()[1],
        )
    (folder / "slurm.conf").write_text(text)


@contextmanager
def _daemon(command):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def _cancel_jobs():
    slurm("scancel", "--partition=main")
    wait_for(lambda: not slurm("squeue", "--noheader"), 60)
