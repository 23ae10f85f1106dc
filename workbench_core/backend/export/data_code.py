"""Writes a script's `Data` class."""

from textwrap import indent

from workbench_core.backend.data import affine, augment, images, keyed, order, problems, tokens
from workbench_core.backend.data.inputs import image_script
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.script import data_script
from workbench_core.backend.data.targets import base, masks, objects, sentences
from workbench_core.backend.export.copying import definitions_for
from workbench_core.spec.experiment import batch_plan

_HOMES = (keyed, order, batch_plan, problems, images, image_script, augment, affine, tokens)


def data_code(preprocessing: Preprocessing, layout: str, also_uses: str, defined: str = "") -> str:
    """Defines `Data`, and what it and `also_uses` need that `defined` does not hold already."""
    data = data_script(preprocessing)
    batch = (data.inputs.lines, layout, data.targets.lines, "return inputs, targets")
    methods = {
        "__init__(self, device)": f"self.device = device\n{data.setup.lines}",
        "batch(self, samples, epoch=None)": "\n".join(filter(None, batch)),
    }
    body = "\n\n".join(f"def {head}:\n{indent(text, '    ')}" for head, text in methods.items())
    code = f"class Data:\n{indent(body, '    ')}\n"
    homes = (*_HOMES, base, masks, objects, sentences)
    needed = definitions_for(f"{code}\n{also_uses}\n{defined}", *homes)
    return f"{needed}\n\n\n{code}"
