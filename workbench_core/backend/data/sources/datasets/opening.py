"""Makes the user's Datasets from what `data.source` names, and gives them their collate."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench_core.backend.data.sources.datasets.items import Items, describe_failure
from workbench_core.backend.data.sources.datasets.parts import (
    Collate,
    Parts,
    is_dataset,
    parts_of,
)
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.data_options import DataOptions


def make_source(loaded: Any, arguments: Mapping[str, Any]) -> Any:
    """Calls a class or a function. A Lightning data module gives its two loaders."""
    source = loaded(**arguments) if callable(loaded) and not is_dataset(loaded) else loaded
    if not hasattr(source, "train_dataloader"):
        return source
    source.prepare_data()
    source.setup("fit")
    # Lightning's own method only raises. Any other counts, also one from a base class.
    method = getattr(source, "val_dataloader", None)
    is_lightnings = getattr(method, "__qualname__", "") == "DataHooks.val_dataloader"
    validates = method is not None and not is_lightnings
    return {
        "train": source.train_dataloader(),
        "val": source.val_dataloader() if validates else None,
    }


def load_reference(reference: str) -> object:
    found = user_code.split_reference(reference)
    assert found is not None
    return user_code.load(*found)


def open_items(
    loaded: object, name: str, options: DataOptions, collate: Collate | None = None
) -> tuple[Items, Parts]:
    """`name` is the reference that `loaded` came from, or else what messages call it."""
    if options.arguments and (is_dataset(loaded) or not callable(loaded)):
        raise InputError(
            f"data.arguments is for a class or a function, and {name} is made already. Remove it.",
            "data.arguments",
        )
    try:
        parts = parts_of(make_source(loaded, options.arguments), name)
    except TrickbenchError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, TypeError) and "argument" in str(error):
            raise InputError(
                f"{Path(name).name} failed with {describe_failure(error)}. Give its arguments in "
                "data.arguments, as in data.arguments.root=photos.",
                "data.arguments",
            ) from None
        raise InputError(f"{name} failed with {describe_failure(error)}. Fix it.") from None
    if collate is None and options.collate:
        collate = load_reference(options.collate)  # type: ignore[assignment]
    if collate is not None:
        parts.collated_by(collate, "collate")
    found = map(user_code.split_reference, (name, options.collate))
    files = [reference[0] for reference in found if reference and reference[0].is_file()]
    return Items(name, parts.splits, files), parts
