"""Lists the files that a source's reader uses, and none of the others that lie among them."""

from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.sources import coco
from workbench_core.backend.data.targets.masks import Masks
from workbench_core.backend.data.targets.objects import Objects

_COMPANIONS = (
    "classes.txt",
    "[!.]*[uU][bB][yY][tT][eE]*",
    *("data_batch_*.bin", "test_batch.bin", "batches.meta.txt"),
    *("train.bin", "test.bin", "fine_label_names.txt"),
)


def files_used(dataset: SplitDataset) -> list[Path]:
    stores = [dataset.store]
    if isinstance(dataset.targets, Masks):
        stores.append(dataset.targets.files)
    samples = range(len(dataset.labels))
    found = [Path(file) for store in stores for file in map(store.file, samples) if file]
    for source in map(Path, dataset.options.sources):
        if source.is_absolute() and source.is_dir():
            found += [file for pattern in _COMPANIONS for file in source.glob(pattern)]
            found += coco.documents_in(source) if isinstance(dataset.targets, Objects) else []
    return [file for file in found if file.is_file()]
