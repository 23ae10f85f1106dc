"""The command `trickbench doctor`."""

from dataclasses import asdict

import typer

from workbench_core.cli.arguments import AsJson
from workbench_core.cli.output import print_json, print_table
from workbench_core.client.health import check_installation


def doctor(as_json: AsJson = False) -> None:
    """Check the installation with a real training step."""
    checks = list(check_installation())
    healthy = all(check.status != "failed" for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(check) for check in checks]})
    else:
        print_table(
            (check.name, check.status, f"{check.detail} {check.fix}".strip()) for check in checks
        )
    if not healthy:
        raise typer.Exit(1)
