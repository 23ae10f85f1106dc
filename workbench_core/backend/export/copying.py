"""Copies our own definitions into a script, and makes the script tidy and whole."""

import ast
import inspect
import re
import subprocess
import symtable
from functools import cache
from types import ModuleType

_PLAIN = "copy csv math os random runpy sys time zlib timm torch torchvision"
_FROM = {
    "collections.abc": "Callable Iterator Mapping",
    "contextlib": "contextmanager nullcontext",
    "dataclasses": "dataclass",
    "fnmatch": "fnmatchcase",
    "functools": "partial",
    "itertools": "pairwise",
    "pathlib": "Path",
    "types": "SimpleNamespace",
    "typing": "Any",
    "PIL": "Image ImageOps",
    "torch": "Tensor distributed nn",
    "torch.nn.functional": "interpolate",
    "torch.nn.parallel": "DistributedDataParallel",
    "torch.optim": "lr_scheduler swa_utils",
    "torch.utils.checkpoint": "checkpoint",
    "torch.utils.tensorboard": "SummaryWriter",
    "torchvision.transforms": "InterpolationMode",
}
_IMPORTS = {
    **{name: f"import {name}" for name in _PLAIN.split()},
    **{
        name: f"from {home} import {name}"
        for home, names in _FROM.items()
        for name in names.split()
    },
    "np": "import numpy as np",
    "F": "import torch.nn.functional as F",
    "v2": "from torchvision.transforms.v2 import functional as v2",
}


def names_used(code: str) -> set[str]:
    """The global names that it reads and does not define."""
    top = symtable.symtable(code, "script", "exec")
    tables, used = [top], set()
    while tables:
        table = tables.pop()
        used |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        tables += table.get_children()
    return used - {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}


def definitions_for(code: str, *modules: ModuleType) -> str:
    """Those of `modules` that `code` needs, directly or not, in their own order."""
    known = [each for module in modules for each in _definitions(module)]
    needed, chosen = names_used(code), set()
    while more := [(n, text) for n, text in known if needed & set(n) and text not in chosen]:
        for _, text in more:
            chosen.add(text)
            needed |= names_used(text)
    return "\n\n\n".join(text for _, text in known if text in chosen)


@cache
def _definitions(module: ModuleType) -> list[tuple[tuple[str, ...], str]]:
    source = inspect.getsource(module)
    lines = source.splitlines()
    found: list[tuple[tuple[str, ...], str]] = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names, start = (node.name,), min(each.lineno for each in (node, *node.decorator_list))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            names, start = tuple(ast.unparse(target).strip("()").split(", ")), node.lineno  # type: ignore[assignment]
        else:
            continue
        text = "\n".join(lines[start - 1 : node.end_lineno])
        # A script passes options as plain namespaces, and has all in one module.
        text = re.sub(r"\bdeclared\.\w+|\bOptions\b", "SimpleNamespace", text)
        found.append((names, re.sub(r"\bkeyed\.(?=\w)|  # type: ignore.*", "", text)))
    return found


def finished(docstring: str, body: str) -> str:
    """With its imports, and formatted by ruff."""
    from ruff.__main__ import find_ruff_bin

    imports = sorted(_IMPORTS[name] for name in names_used(body) if name in _IMPORTS)
    code = (
        f'"""{docstring}"""\n\n'
        + "\n".join(imports)
        + "\n\n"
        + re.sub("  # type: ignore.*", "", body)
    )
    for command in (["check", "--select=I", "--fix-only"], ["format"]):
        arguments = [
            find_ruff_bin(),
            *command,
            "--isolated",
            "--line-length=100",
            "--no-cache",
            "--quiet",
            "-",
        ]
        code = subprocess.run(
            arguments, input=code, capture_output=True, check=True, encoding="utf-8"
        ).stdout
    return code
