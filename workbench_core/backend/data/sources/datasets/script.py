"""The lines with which an exported script reads the user's own Dataset, as the run did."""

from functools import partial

from workbench_core.backend.data.input_group import InputGroup
from workbench_core.backend.data.seeding import (
    item_seeds,
    restoring_generators,
    seed_generators,
    seeded,
)
from workbench_core.backend.data.sources.datasets.fields import Field, as_tensor, stacked
from workbench_core.backend.data.sources.datasets.opening import make_source
from workbench_core.backend.data.sources.datasets.store import TensorStore
from workbench_core.spec.catalog.snippets import Snippet, join
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.data_options import DataOptions

_SETUP = """\
with seeded({seed}):
    source = make_source({loaded}, {arguments!r})
self.items = torch.utils.data.ConcatDataset([{datasets}])
arrays = np.load(DATA)
self.train, self.val = arrays["train"], arrays["val"]"""
_READ = """\
items = []
with restoring_generators():
    for index, seed in zip(samples.tolist(), item_seeds(samples, SEED, epoch), strict=True):
        seed_generators(seed)
        items.append(self.items[index])"""
_COLLATE = """
    split = np.searchsorted(self.items.cumulative_sizes, samples.min(), "right")
    batch = self.collates[split](items)"""


def loading_code(reference: str) -> Snippet:
    found = user_code.split_reference(reference)
    assert found is not None
    return user_code.snippet(*found)


def setup_snippet(store: TensorStore, options: DataOptions, seed: int) -> Snippet:
    """Makes the Datasets again, and reads the run's splits from the file `DATA`."""
    parts = store.items.parts
    loaded = loading_code(options.sources[0])
    lines = _SETUP.format(
        seed=options.seed_of_split(seed),
        loaded=loaded.lines,
        arguments=options.arguments,
        datasets=", ".join(part.dataset_code for part in parts),
    )
    snippets = [Snippet(lines, helpers=(seeded, make_source), includes=(loaded,))]
    if store.is_relabelled:
        snippets.append(Snippet('self.labels = torch.from_numpy(arrays["labels"]).to(device)'))
    if options.collate:
        collate = loading_code(options.collate)
        snippets.append(Snippet(f"collate = {collate.lines}", includes=(collate,)))
    if store.items.are_collated:
        snippets.append(Snippet(f"self.collates = [{', '.join(p.collate_code for p in parts)}]"))
    return join(*snippets)


def column_code(store: TensorStore, field: Field) -> str:
    """An expression for a field's values in the whole batch."""
    steps = "".join(f"[{step!r}]" for step in field.path)
    return f"batch{steps}" if store.items.are_collated else f"[item{steps} for item in items]"


def inputs_snippet(store: TensorStore) -> Snippet:
    lines = _READ + (_COLLATE if store.items.are_collated else "")
    read = Snippet(lines, helpers=(restoring_generators, item_seeds, seed_generators))
    moved = ".to(self.device, torch.float32)" if store.as_float32 else ".to(self.device)"
    columns = [column_code(store, field) for field in store.roles.inputs]
    if store.lists_inputs:
        images = f"inputs = [as_tensor(image){moved} for image in {columns[0]}]"
        return join(read, Snippet(images, helpers=(as_tensor,)))
    tensors = [f"stacked({column}){moved}" for column in columns]
    if len(tensors) == 1 and store.has_rows:
        return join(read, Snippet(f"inputs = {tensors[0]}", helpers=(stacked,)))
    names = store.roles.input_names
    if names:
        tensors = [f"{name!r}: {tensor}" for name, tensor in zip(names, tensors, strict=True)]
    opening, closing = "{}" if names else "[]"
    members = "".join(f"    {tensor},\n" for tensor in tensors)
    group = f"tensors = {opening}\n{members}{closing}\ninputs = InputGroup(tensors, len(items))"
    return join(read, Snippet(group, helpers=(stacked, InputGroup)))


def targets_snippet(store: TensorStore) -> Snippet | None:
    """None if the targets do not come from the items."""
    if store.roles.target is None:
        return None
    if store.is_relabelled:
        return Snippet("targets = self.labels[samples]")
    function = store.batch_targets
    assert isinstance(function, partial)
    arguments = ", ".join([*map(repr, function.args), column_code(store, store.roles.target)])
    call = f"{function.func.__name__}({arguments})"
    lines = f"targets = {call}.to(self.device)"
    if store.lists_inputs:
        lines = (
            f"targets = {call}\n"
            "targets = [{key: each[key].to(self.device) for key in each} for each in targets]"
        )
    return Snippet(lines, helpers=(function.func,))
