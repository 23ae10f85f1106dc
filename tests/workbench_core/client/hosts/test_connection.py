"""Reaching a host, and what is said when that fails."""

import io
import shlex
from contextlib import closing

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import workbench_core as tb
from tests.support.sshd import write_script
from workbench_core import InputError
from workbench_core.client.hosts import ssh
from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.known import remove_host, save_host, saved_hosts
from workbench_core.client.hosts.packets import Folders, Get, Locate, read_packet, write_packet
from workbench_core.client.hosts.ssh import HostError, HostUnreachable, ssh_command


def home_of(host):
    with closing(Connection(host)) as connection:
        return connection.call(Locate(), Folders).home


def test_the_failures_of_ssh_name_their_fix(sshd):
    with pytest.raises(HostError, match="Run 'ssh unknown-key' once"):
        home_of("unknown-key")
    with pytest.raises(HostError, match="ssh-copy-id no-key"):
        home_of("no-key")
    with pytest.raises(HostUnreachable, match=r"Cannot reach no-route .*Connection refused"):
        home_of("no-route")
    known_hosts = sshd.folder / "known_hosts"
    assert "unknown-key" not in known_hosts.read_text()
    known_hosts.write_text("lab " + (sshd.folder / "other_key.pub").read_text())
    with pytest.raises(HostError, match="host key of lab has changed"):
        home_of("lab")


@pytest.mark.slow
def test_a_program_that_is_not_on_the_path_is_named_once(sshd, cli):
    program = "bin 'of' \"mine\" $(touch hacked);/trickbench"
    (sshd.home / program).parent.mkdir()
    sshd.program.rename(sshd.home / program)
    with pytest.raises(HostError, match="trickbench hosts add lab --program PATH"):
        home_of("lab")
    cli("hosts", "add", "lab", "--program", f"~/{program}").wait()
    assert cli("hosts", "--json").json() == [{"name": "lab", "program": f"~/{program}"}]
    assert home_of("lab") == str(sshd.home)
    assert not list(sshd.folder.rglob("hacked"))
    remove_host("lab")
    assert saved_hosts() == {}


@pytest.mark.slow
def test_another_version_is_explained(sshd, monkeypatch):
    theirs = ssh.VERSION
    monkeypatch.setattr(ssh, "VERSION", "9.0 (protocol 7)")
    with pytest.raises(HostError, match="Install the same version") as refusal:
        home_of("lab")
    assert f"lab has Trickbench {theirs}, and this machine has 9.0" in str(refusal.value)
    write_script(sshd.program, """echo "Error: No such command 'serve'." >&2; exit 2""")
    with pytest.raises(HostError, match="from before it could be a host"):
        home_of("lab")


@pytest.mark.slow
def test_the_doctor_examines_a_host_and_lists_its_devices(sshd, cli):
    report = cli("doctor", "--on", "lab", "--json").json()
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"] and checks["training"]["status"] == "ok" and "display" not in checks
    assert str(sshd.home) in checks["runs folder"]["detail"]
    cpu = report["devices"][-1]
    assert cpu["device"] == "cpu" and 0 < cpu["free_bytes"] <= cpu["total_bytes"]


@pytest.mark.parametrize("name", ["-v", "", "lab; ls", "$(ls)", "a b", "lab\n"])
def test_a_name_that_could_be_an_option_or_code_is_refused(name):
    with pytest.raises(InputError, match="not the name of a host"):
        save_host(name)
    with pytest.raises(InputError, match="not the name of a host"):
        ssh_command(name, "")


@given(st.text("a '\"$();`*~#é", min_size=1))
def test_a_shell_reads_any_path_of_the_program_as_one_word(name):
    remote = ssh_command("lab", f"/{name}")[-1]
    assert shlex.split(remote) == [f"/{name}", "serve"]


def test_a_packet_that_was_cut_short_or_printed_over_is_never_read():
    packet = Get(job="0" * 16, name="a", offset=3, data=b"\n\0")
    stream = io.BytesIO()
    write_packet(stream, packet)
    frame = stream.getvalue()
    assert read_packet(io.BytesIO(frame)) == packet
    for length in range(len(frame)):
        with pytest.raises(EOFError):
            read_packet(io.BytesIO(frame[:length]))
    with pytest.raises(ValueError, match="something else"):
        read_packet(io.BytesIO(b"You have mail.\n" + frame))


def test_what_cannot_travel_is_refused_before_connecting(sshd, tiny, on_host, fit, tmp_path):
    with pytest.raises(InputError, match="Live objects"):
        model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, 10))
        tb.train(tiny, model=model, on="no-route", out=tmp_path / "a.h5")
    with pytest.raises(InputError, match="lies on a host"):
        fit(base=on_host)
    with pytest.raises(InputError, match="always travels"):
        tiny.with_values({"data.source": "host:/data/mine.py:Mine"})
