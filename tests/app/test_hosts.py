"""Hosts in the window, against the real sshd that the `sshd` fixture starts on loopback."""

from contextlib import suppress

import psutil
import pytest
from PySide6.QtWidgets import QInputDialog

from app.panels.settings.train_panel import TrainPanel
from app.panels.studies.queue_panel import QueuePanel
from app.panels.studies.verdict_panel import VerdictPanel
from app.shell.hosts_dialog import HostsDialog
from app.state import hosted_runs
from app.state.runs import RunController
from app.state.workbench import Workbench
from tests.support.runs import assert_same_run
from workbench_core import open_run
from workbench_core.client.hosts import known, ssh
from workbench_core.client.hosts.ssh_config import configured_hosts
from workbench_core.store.ticket import host_of


@pytest.fixture
def ssh_hosts(tmp_path, monkeypatch):
    """The file that stands for the user's ssh configuration."""
    monkeypatch.setenv("TRICKBENCH_SSH_HOSTS", str(tmp_path / "config"))
    return tmp_path / "config"


@pytest.fixture
def no_local_processes(monkeypatch):
    """For a window that asks nothing of this machine's worker and services."""
    monkeypatch.setattr(Workbench, "start", lambda self: None)
    monkeypatch.setattr(RunController, "warm_up", lambda self: None)


def pick(window, title):
    box = window.panels.get(TrainPanel).device.choice
    index = next(row for row, text in enumerate(box.texts()) if text.startswith(title))
    box.setCurrentIndex(index)
    box.activated.emit(index)


def open_hosts(driver):
    driver.window.menus.run.hosts.trigger()
    return driver.window.findChild(HostsDialog)


def add_host(driver, dialog, name, program=""):
    dialog.name.setText(name)
    dialog.program.setText(program)
    driver.click(dialog.add)


def test_only_the_plain_names_of_the_ssh_configuration_are_hosts(ssh_hosts):
    assert configured_hosts() == []
    (ssh_hosts.parent / "more.conf").write_text("host=far\nInclude config\n")
    ssh_hosts.write_text(
        'Host lab "gpu2" # old\n  HostName 192.0.2.1\nHost * gpu? !far -oX\n'
        "# Host gone\nInclude *.conf missing\nMatch host other\nHost lab\n"
    )
    assert configured_hosts() == ["lab", "gpu2", "far"]


def test_hosts_are_listed_added_and_removed_without_connecting(
    no_local_processes, driver, small, ssh_hosts, monkeypatch
):
    started = []
    monkeypatch.setattr(ssh, "ssh_command", lambda *host: started.append(host) or ["false"])
    ssh_hosts.write_text("Host lab\n")
    window = driver.open_window(small)
    box = window.panels.get(TrainPanel).device.choice
    dialog = open_hosts(driver)
    driver.wait(lambda: "lab · auto" in box.texts())
    assert box.currentText().startswith("cpu") and not dialog.remove.isEnabled()

    add_host(driver, dialog, "-oProxyCommand=x")
    assert "not the name of a host" in dialog.complaint.text()
    add_host(driver, dialog, "ada@big", "~/env/bin/trickbench")
    driver.wait(lambda: "ada@big · auto" in box.texts())
    assert known.saved_hosts() == {"ada@big": "~/env/bin/trickbench"}
    assert dialog.host.name == "ada@big" and not dialog.complaint.text()

    machines = window.panels.get(VerdictPanel).form.machines
    machines.menu().aboutToShow.emit()
    machines.menu().actions()[1].toggle()
    assert window.workbench.hosts.for_studies == ("local", "ada@big")
    assert window.panels.get(QueuePanel).machines.text() == "On this machine and 1 more"

    driver.click(dialog.remove)
    driver.wait(lambda: "ada@big · auto" not in box.texts())
    assert known.saved_hosts() == {} and window.workbench.hosts.for_studies == ()
    assert started == []


@pytest.mark.slow
def test_checking_a_host_lists_its_devices_or_explains_the_failure(
    no_local_processes, sshd, driver, window, tmp_path
):
    older = tmp_path / "older"
    older.write_text(f"#!/bin/sh\necho '{ssh.GREETING.decode()} 0.0.1'\n")
    older.chmod(0o755)
    dialog = open_hosts(driver)

    def check():
        driver.click(dialog.check)
        assert dialog.progress.isVisible()
        driver.wait(lambda: not dialog.host.activity)
        return dialog.summary.text()

    add_host(driver, dialog, "lab", str(older))
    driver.wait(lambda: dialog.host)
    assert "lab has Trickbench 0.0.1" in check()
    add_host(driver, dialog, "lab")
    driver.wait(lambda: not dialog.host.program)
    with sshd.down():
        assert "lab" in check() and dialog.summary.property("tone") == "error"
    assert check() == "Trickbench works on lab."
    assert "training" in [each.name for each in dialog.checks.checks]
    device, _, free, _ = dialog.devices.cells[-1]
    assert device == "cpu" and free.endswith("iB")
    box = window.panels.get(TrainPanel).device.choice
    assert any(text.startswith("lab · cpu: ") for text in box.texts())


@pytest.mark.slow
def test_a_run_on_a_host_is_steered_outlasts_the_window_and_comes_home(
    sshd, driver, small, fit, monkeypatch
):
    monkeypatch.setattr(hosted_runs, "_RETRY_MS", 100)
    small = small.with_values({"tricks.histograms": True, "train.epochs": 1})
    known.save_host("lab")
    window = driver.open_window(small)
    workbench, panel = window.workbench, window.panels.get(TrainPanel)
    driver.wait(lambda: workbench.hosts.by_name)
    pick(window, "lab · auto")
    driver.wait(lambda: workbench.hosts.by_name["lab"].devices)
    pick(window, "lab · cpu")
    driver.wait(lambda: "The data is copied there once" in panel.host_note.text.text())

    status = window.status.text
    assert status.text() == "Ready. Train uses lab."
    said = []
    workbench.runs.updated.connect(lambda: said.append(status.text()))
    driver.press("step")
    driver.wait(lambda: status.text().startswith("Paused on lab") and driver.step == 1)
    assert any(text.startswith("Copying the data to lab") for text in said)
    assert workbench.can_benchmark and not window.menus.run.train.isEnabled()
    driver.press("step")
    driver.wait(lambda: driver.step == 2 and workbench.runs.paused)
    tables = workbench.playback.contents.tables
    assert any(name.startswith("histograms/") for name in tables) and "memory/process" in tables
    path = workbench.runs.shown.path

    with sshd.down():
        driver.wait(lambda: "connection to lab is down. The run goes on" in status.text())
        assert window.menus.run.give_up.isEnabled() and window.menus.run.train.isEnabled()
        window.shut_down()
        assert host_of(path) == "lab"
        window = driver.open_window(small)
        workbench, status = window.workbench, window.status.text
        driver.wait(lambda: "tries again every minute" in window.banner.message.text())
        assert status.text().startswith("Left on lab") and driver.step == 2
    driver.wait(lambda: status.text().startswith("Paused on lab"))
    assert not window.banner.isVisible()

    driver.press("stop")
    assert driver.wait_for_the_end().status == "stopped" and host_of(path) is None
    driver.press("resume")
    assert driver.wait_for_the_end().status == "finished"
    assert status.text().startswith("Finished on lab")
    assert_same_run(open_run(path), fit(base=small))


@pytest.mark.slow
def test_data_on_the_host_is_read_there_and_studies_go_there(sshd, driver, small, small_data):
    known.save_host("lab")
    window = driver.open_window(small.with_values({"train.epochs": 1, "data.source": "nowhere"}))
    workbench, note = window.workbench, window.panels.get(TrainPanel).host_note
    driver.wait(lambda: workbench.hosts.by_name)
    pick(window, "lab · auto")
    shapes = []
    note.use_its_data.activated.emit()
    dialog = note.findChild(QInputDialog)
    dialog.setTextValue(str(small_data))
    dialog.accept()
    assert workbench.document.experiment.data.sources == (f"host:{small_data}",)
    workbench.analysis.shapes_inferred.connect(shapes.append)
    driver.wait(lambda: shapes and isinstance(shapes[-1], dict))

    driver.press("step")
    driver.wait(lambda: workbench.runs.paused)
    driver.press("stop")
    assert driver.wait_for_the_end().status == "stopped"
    driver.press("resume")  # It must not ask where the data is.
    assert driver.wait_for_the_end().status == "finished"

    form = window.panels.get(VerdictPanel).form
    assert form.machines.text() == "On lab"
    form.seeds.setValue(1)
    form.measure.setCurrentIndex(form.measure.findData("quality"))
    form.change.setText("label_smoothing")
    form.try_change()
    driver.wait(lambda: not workbench.studies.busy)
    study = workbench.saved_studies.shown
    assert not workbench.studies.problem
    assert (study.question.hosts, study.status) == (("lab",), "finished")

    queue = window.panels.get(QueuePanel)
    queue.new_sweep()
    queue.dialog.accept()
    driver.wait(lambda: workbench.queue.rows and not workbench.queue.rows[0].is_open)
    assert queue.table.cells[1][1] == "finished on lab"


@pytest.mark.slow
def test_giving_up_on_a_host_keeps_what_has_arrived(no_local_processes, sshd, driver, window):
    known.save_host("lab")
    workbench = window.workbench
    workbench.hosts.refresh()
    driver.wait(lambda: workbench.hosts.by_name)
    pick(window, "lab · auto")
    driver.press("step")
    driver.wait(lambda: workbench.runs.paused and driver.step == 1)
    with sshd.down():
        for process in sshd.processes():  # The host is gone for good.
            with suppress(psutil.NoSuchProcess):
                process.kill()
        driver.wait(window.menus.run.give_up.isEnabled)
        driver.will_answer("Yes")
        window.menus.run.give_up.trigger()
        driver.wait(lambda: workbench.runs.shown.status == "interrupted")
    assert host_of(workbench.runs.shown.path) is None and driver.step == 1
    assert workbench.hosts.to_continue(workbench.runs.shown) is None
