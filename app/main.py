"""The entry point: a command goes to the command line, anything else opens the window."""

import sys
from pathlib import Path
from typing import Annotated


def main() -> None:
    match sys.argv[1:]:
        case [] | ["gui"]:
            open_window(None)
        case ["gui", file] if not file.startswith("-"):
            open_window(Path(file))
        case [file] if file.lower().endswith((".toml", ".h5")):
            open_window(Path(file))
        case _:
            _run_command()


def open_window(file: Path | None) -> None:
    from workbench_core.client.display import window_obstacle

    if obstacle := window_obstacle():
        sys.exit(f"trickbench: {obstacle}")
    from app.launch import launch

    sys.exit(launch(file))


def _run_command() -> None:
    import typer

    from workbench_core import cli

    @cli.commands.command()
    def gui(
        file: Annotated[Path | None, typer.Argument(help="An experiment or a run file.")] = None,
    ) -> None:
        """Open the window."""
        open_window(file)

    cli.main()


if __name__ == "__main__":
    main()
