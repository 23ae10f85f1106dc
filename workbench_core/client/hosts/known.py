"""The hosts that the user has saved. How to reach them is left to ssh's own configuration."""

import json
import re
from pathlib import Path

from pydantic import TypeAdapter

from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.store.outputs import creating

_HOST_NAME = re.compile(r"\w[\w.@:%+-]*")
"""ssh may hand the name to a shell in a ProxyCommand, and would take a dash for an option."""
_PROGRAM = re.compile(r"~?/[^\\!\x00-\x1f]+")
"""These characters are left out since no quoting of them suits all of sh, csh and fish."""


def check_host_name(name: str) -> None:
    if not _HOST_NAME.fullmatch(name):
        raise InputError(
            f"{name!r} is not the name of a host. Write a name that ssh takes, such as lab or "
            "ada@gpu1.example.org. Ports and other options belong in ssh's configuration."
        )


def check_program(program: str) -> None:
    if program and not _PROGRAM.fullmatch(program):
        raise InputError(
            f"{program!r} cannot be used as the path of trickbench on a host. Write a path that "
            "starts with / or ~/, and has no backslash, exclamation mark or line break."
        )


def saved_hosts() -> dict[str, str]:
    """The path of `trickbench` on each host. It is empty where the host's PATH leads to it."""
    try:
        return TypeAdapter(dict[str, str]).validate_json(_file().read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise InputError(f"{_file()} cannot be read. Delete it, and add the hosts again.") from None


def save_host(name: str, program: str = "") -> None:
    check_host_name(name)
    check_program(program)
    _write(saved_hosts() | {name: program})


def remove_host(name: str) -> None:
    hosts = saved_hosts()
    if hosts.pop(name, None) is None:
        raise InputError(f"There is no saved host '{name}'. 'trickbench hosts' lists them.")
    _write(hosts)


def _file() -> Path:
    return user_folder("config") / "hosts.json"


def _write(hosts: dict[str, str]) -> None:
    with creating(_file(), replace=True) as temporary:
        temporary.write_text(json.dumps(hosts, indent=2), "utf-8")
