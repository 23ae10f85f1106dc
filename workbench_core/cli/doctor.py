"""The command `trickbench doctor`."""

from dataclasses import asdict

import typer

from workbench_core.cli.arguments import AsJson
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.training import OnHost
from workbench_core.client.health import check_installation
from workbench_core.client.hosts.service import check_host
from workbench_core.client.progress import ProgressDisplay
from workbench_core.spec.protocol.hosts import DeviceMemory


def doctor(host: OnHost = None, as_json: AsJson = False) -> None:
    """Check the installation with a real training step. For a host, also list its GPUs."""
    devices: list[DeviceMemory] = []
    if host is None:
        checks = list(check_installation())
    else:
        with ProgressDisplay() as display:
            report = check_host(host, display.show_progress)
        checks, devices = report.checks, report.devices
    healthy = all(check.status != "failed" for check in checks)
    if as_json:
        result = {"ok": healthy, "checks": [asdict(check) for check in checks]}
        if host is not None:
            result["devices"] = [device.model_dump() for device in devices]
        print_json(result)
    else:
        rows = [(each.name, each.status, f"{each.detail} {each.fix}".strip()) for each in checks]
        print_table([*rows, *((each.device, "", each.describe()) for each in devices)])
    if not healthy:
        raise typer.Exit(1)
