"""Data that lies on the host that trains, which an experiment names as `host:/data/images`."""

from workbench_core.errors import InputError
from workbench_core.spec.experiment.own_code.references import split_reference

ON_HOST = "host:"


def is_on_host(source: str) -> bool:
    return source.startswith((f"{ON_HOST}/", f"{ON_HOST}~/"))


def check_source_on_host(source: str) -> None:
    if "\0" in source or split_reference(source):
        raise InputError(
            f"{source!r} is not a folder or a file of data. Python code always travels from this "
            "machine, so name a Dataset by its path here.",
            "data.source",
        )


def refuse_data_on_host(source: str) -> None:
    """For whatever is about to read the data on this machine."""
    if is_on_host(source):
        raise InputError(
            f"The data {source} lies on a host, so this machine cannot read it. Train with --on "
            "HOST, or choose the host in the Device box.",
            "data.source",
        )
