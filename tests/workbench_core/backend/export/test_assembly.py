"""The pieces that put a script together: imports, copied helpers and line breaks."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.export.assembly import assemble
from workbench_core.backend.export.imports import import_blocks, parse_imports
from workbench_core.backend.export.wrapping import WIDTH, wrap_long_lines
from workbench_core.spec.catalog.snippets import Snippet

LITERALS = st.recursive(
    st.text() | st.text("'\"\\#([{,}]) ") | st.integers() | st.just("for"),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
)


def test_imports_are_merged_and_sorted():
    statements = [
        "from torch import nn",
        "import torch",
        "from torch import Tensor, nn",
        "import numpy as np",
        "from functools import partial",
        "import os",
    ]
    assert import_blocks(parse_imports(statements)) == [
        "import os\nfrom functools import partial",
        "import numpy as np\nimport torch\nfrom torch import Tensor, nn",
    ]


def test_a_helper_is_copied_once_with_what_it_needs_from_other_modules():
    call = Snippet("order = epoch_order(np.arange(SIZE), 1, 2)", helpers=(epoch_order,))
    preamble = Snippet("", imports=("import numpy as np",), constants={"SIZE": 9})
    text = assemble("Shuffles.", preamble, {"First": call, "Second": call})
    assert text.count("def epoch_order") == 1 and "workbench_core" not in text
    script = {}
    exec(text, script)
    assert script["order"].tolist() == epoch_order(script["np"].arange(9), 1, 2).tolist()


def test_a_script_gets_only_what_its_snippets_declare():
    lines = "x = F.relu(torch.zeros(SEED))"
    text = assemble("Needs nothing.", Snippet(""), {"Only": Snippet(lines)})
    assert ast.unparse(ast.parse(text)) == f'"""Needs nothing."""\n{lines}'


@given(LITERALS)
def test_breaking_lines_keeps_any_value_as_it_is(value):
    wrapped = wrap_long_lines(f"VALUE = {[value, 'x' * 90]!r}  # A comment.")
    (assignment,) = ast.parse(wrapped).body
    assert ast.literal_eval(assignment.value) == [value, "x" * 90]


@pytest.mark.parametrize(
    "line",
    [
        f"names = {[f'class {number}' for number in range(300)]!r}",
        f"total = sum({'long_name + ' * 7}1 for first, second in {'other_name + ' * 4}pairs)",
        f"value = table[{'first_index + ' * 5}1] + function({'argument, ' * 12}last=(1,))",
        f"if check({'one_argument, ' * 9}last):  # The comment goes above.\n    pass",
    ],
    ids=["list", "generator", "index and call", "comment"],
)
def test_a_long_line_is_broken_without_changing_its_meaning(line):
    wrapped = wrap_long_lines(line)
    assert max(map(len, wrapped.splitlines())) <= WIDTH < max(map(len, line.splitlines()))
    assert ast.dump(ast.parse(wrapped)) == ast.dump(ast.parse(line))
