"""Lists the hosts in the user's ssh configuration, which ssh itself has no command for."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from workbench_core.client.hosts.known import check_host_name
from workbench_core.errors import InputError

_LINE = re.compile(r"^[ \t]*(host|include)[ \t=]+(.*)", re.IGNORECASE | re.MULTILINE)
_WORD = re.compile(r'"([^"]*)"|(\S+)')


def configured_hosts() -> list[str]:
    """The plain names in `Host` lines, in their order. Patterns such as `gpu*` are left out."""
    file = Path(os.environ.get("TRICKBENCH_SSH_HOSTS") or Path.home() / ".ssh" / "config")
    return list(dict.fromkeys(filter(_is_plain_name, _names_in(file, file.parent, set()))))


def _names_in(file: Path, ssh_folder: Path, visited: set[Path]) -> Iterator[str]:
    if file.resolve() in visited:
        return
    visited.add(file.resolve())
    try:
        text = file.read_text("utf-8", "replace")
    except OSError:
        return
    for keyword, arguments in _LINE.findall(text):
        for quoted, bare in _WORD.findall(arguments):
            if bare.startswith("#"):
                break
            if keyword.lower() == "host":
                yield quoted or bare
                continue
            # These take a pattern that may be absolute, and leave an unknown ~user as it is.
            pattern = os.path.expanduser(quoted or bare)  # noqa: PTH111
            for included in sorted(glob.glob(pattern, root_dir=ssh_folder)):  # noqa: PTH207
                yield from _names_in(ssh_folder / included, ssh_folder, visited)


def _is_plain_name(name: str) -> bool:
    try:
        check_host_name(name)
    except InputError:
        return False
    return True
