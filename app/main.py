"""The entry point: a command goes to the command line, anything else opens the window."""

import gc
import sys
from pathlib import Path
from typing import Annotated


def main() -> None:
    match sys.argv[1:]:
        case [] | ["gui"] | ["%1"]:  # Windows' menu entry passes its placeholder on.
            open_window(None)
        case ["gui", file] if not file.startswith("-"):
            open_window(Path(file))
        case [file] if file.lower().endswith((".toml", ".trickbench", ".lesson", ".h5")):
            open_window(Path(file))
        case _:
            _run_command()


def open_window(file: Path | None) -> None:
    gc.disable()  # Until `launch` has shown the window. Imports leave next to no garbage.
    from workbench_core.client.display import why_no_window
    from workbench_core.errors import InputError

    if reason := why_no_window():
        sys.exit(f"trickbench: {reason}")
    from app.shell.launch import launch

    try:
        sys.exit(launch(file))
    except InputError as error:  # The site's defaults are read before there is a window.
        print(f"trickbench: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


def _run_command() -> None:
    import typer

    from workbench_core import cli

    @cli.commands.command()
    def gui(
        file: Annotated[
            Path | None, typer.Argument(help="An experiment, a lesson or a run.")
        ] = None,
    ) -> None:
        """Open the window."""
        open_window(file)

    cli.main()


if __name__ == "__main__":
    main()
