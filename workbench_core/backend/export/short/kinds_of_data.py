"""What the short script does with each kind of input and of target.

The tables go by the exact class, since a subclass may prepare its samples in another way.
"""

from dataclasses import dataclass

from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.ids import Ids
from workbench_core.backend.data.inputs.signals import Signals
from workbench_core.backend.data.inputs.token_ids import TokenIds
from workbench_core.backend.data.inputs.token_windows import TokenWindows
from workbench_core.backend.data.lengths import unpadded_lengths
from workbench_core.backend.data.sources.features.table_rows import TableRows
from workbench_core.backend.data.sources.texts.inputs import Texts
from workbench_core.backend.data.targets.base import IGNORED, Targets
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.backend.data.targets.masks import Masks
from workbench_core.backend.data.targets.next_tokens import NextTokens
from workbench_core.backend.data.targets.objects import Objects
from workbench_core.backend.data.targets.same_images import SameImages
from workbench_core.backend.data.targets.sentences import Sentences, trimmed
from workbench_core.backend.data.targets.tags import TagSets
from workbench_core.backend.data.targets.values import Values
from workbench_core.backend.data.text.windows import cut_windows
from workbench_core.spec.catalog.snippets import Snippet

TO_DEVICE = "inputs, targets = inputs.to(device), targets.to(device)"
_IMPORT_TV_TENSORS = "from torchvision import tv_tensors"
_STANDARDISED = "(samples - torch.tensor(MEAN)) / torch.tensor(STD)"

INPUTS: dict[type[Inputs], str] = {
    FeatureRows: _STANDARDISED,
    TableRows: _STANDARDISED,
    Signals: "(samples - torch.tensor(MEAN)[:, None]) / torch.tensor(STD)[:, None]",
    Ids: "samples.long()",
    TokenIds: "samples.long()",
    TokenWindows: "samples.long()",
    Texts: "samples.long()",
}
"""The expression that makes a model's inputs from `samples`. Images have transforms instead."""


@dataclass(frozen=True)
class TargetCode:
    """The lines for one kind of target."""

    from_arrays: Snippet
    """Makes the `targets` of `rows`, from the `arrays` that the export writes."""
    item: Snippet | None = None
    """The end of `__getitem__`, given `image`, if it does more than look up the target."""
    collate: Snippet | None = None
    """Defines `collate`, if PyTorch's own does not serve."""
    to_device: str = TO_DEVICE
    fill: str = ""
    """The argument, with its comma, of a transform that leaves gaps in the image."""
    last_step: str = ""
    """A transform that follows the augmentation."""


_OBJECTS_FROM_ARRAYS = """\
columns = {"boxes": arrays["boxes"].astype(np.float32), "labels": arrays["object_labels"]}
if "masks" in arrays:
    columns["masks"] = arrays["masks"]
starts = arrays["starts"]  # Where the objects of each image begin.
targets = []
for row in rows:
    own = slice(starts[row], starts[row + 1])
    targets.append({name: torch.from_numpy(column[own]) for name, column in columns.items()})"""
_OBJECTS_ITEM = """\
target = dict(self.targets[index])
size = image.shape[1:]
target["boxes"] = tv_tensors.BoundingBoxes(target["boxes"], format="XYXY", canvas_size=size)
if "masks" in target:
    target["masks"] = tv_tensors.Mask(target["masks"])
return self.transform(tv_tensors.Image(image), target)"""
_OBJECTS_COLLATE = """\
def collate(batch):
    images, targets = zip(*batch, strict=True)
    return torch.stack(images), list(targets)"""
_OBJECTS_TO_DEVICE = """\
inputs = inputs.to(device)
targets = [{name: value.to(device) for name, value in target.items()} for target in targets]"""
_NEXT_TOKENS_FROM_ARRAYS = f"""\
ids = cut_windows(arrays["tokens"], arrays["windows"][rows], samples.shape[1], epoch=0)
targets = torch.from_numpy(ids[:, 1:]).long()
targets[targets < 0] = {IGNORED}  # The loss leaves out the padding."""
_SENTENCES_COLLATE = """\
def collate(batch):
    sources, translations = default_collate(batch)
    return trimmed(sources), trimmed(translations)"""
_TEXTS_COLLATE = """\
def collate(batch):
    inputs, targets = default_collate(batch)
    longest = unpadded_lengths(inputs.numpy(), PADDING_ID).max()
    return inputs[:, :longest].contiguous(), targets"""


def trimming_collate(inputs: Texts) -> Snippet:
    """Defines a `collate` that cuts each batch to its longest text."""
    return Snippet(
        _TEXTS_COLLATE,
        imports=("from torch.utils.data import default_collate",),
        helpers=(unpadded_lengths,),
        constants={"PADDING_ID": inputs.padding_id},
    )


TARGETS: dict[type[Targets], TargetCode] = {
    ClassLabels: TargetCode(Snippet('targets = torch.from_numpy(arrays["labels"][rows])')),
    TagSets: TargetCode(Snippet('targets = torch.from_numpy(arrays["tags"][rows]).float()')),
    Values: TargetCode(
        Snippet('targets = torch.from_numpy(arrays["values"][rows])  # They are standardised.')
    ),
    SameImages: TargetCode(
        Snippet(""), item=Snippet("image = self.transform(image)\nreturn image, image")
    ),
    Masks: TargetCode(
        Snippet('targets = torch.from_numpy(arrays["masks"][rows])'),
        item=Snippet(
            "mask = tv_tensors.Mask(self.targets[index].long())\n"
            "return self.transform(tv_tensors.Image(image), mask)",
            imports=(_IMPORT_TV_TENSORS,),
        ),
        fill=f', fill={{tv_tensors.Mask: {IGNORED}, "others": 0}}',
    ),
    Objects: TargetCode(
        Snippet(_OBJECTS_FROM_ARRAYS),
        item=Snippet(_OBJECTS_ITEM, imports=(_IMPORT_TV_TENSORS,)),
        collate=Snippet(_OBJECTS_COLLATE),
        to_device=_OBJECTS_TO_DEVICE,
        last_step="v2.SanitizeBoundingBoxes()",
    ),
    NextTokens: TargetCode(Snippet(_NEXT_TOKENS_FROM_ARRAYS, helpers=(cut_windows,))),
    Sentences: TargetCode(
        Snippet('targets = torch.from_numpy(arrays["translations"][rows])'),
        collate=Snippet(
            _SENTENCES_COLLATE,
            imports=("from torch.utils.data import default_collate",),
            helpers=(trimmed,),
        ),
    ),
}
