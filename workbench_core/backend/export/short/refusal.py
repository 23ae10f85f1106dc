"""The error for an experiment that has no short script."""

from workbench_core.errors import InputError


class NoShortScript(InputError):
    """Says what the short script lacks, and points to the exact one."""

    def __init__(self, lack: str) -> None:
        super().__init__(f"A short script cannot {lack}. Export the exact one, with --to script.")
        self.lack = lack
