"""Reads a model's files from its folder, the cache or the hub, and explains what goes wrong.

The cache is tried first, so that a model that has been used once needs no network.
"""

import json
import logging
import os
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from pydantic import JsonValue

from workbench_core.backend.data.hub_errors import explain_hub_error, is_caused_by
from workbench_core.errors import InputError, first_line
from workbench_core.spec.experiment.model_folders import CONFIG_FILE

Loaded = TypeVar("Loaded")


def require_transformers(key: str) -> None:
    if find_spec("transformers") is None:
        raise InputError(
            "transformers is not installed. Install Trickbench with its 'hf' extra.", key
        )


@contextmanager
def quiet() -> Iterator[None]:
    """Keeps the logs, warnings and progress bars of transformers and the hub from the user."""
    # Otherwise transformers asks the hub, from a thread, to convert a model's pickled weights.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    os.environ.setdefault("USE_HUB_KERNELS", "NO")  # Some models would download compiled code.
    from transformers.utils import logging as transformers_logging

    had_bars = transformers_logging.is_progress_bar_enabled()
    with _without_logs("transformers"), _without_logs("huggingface_hub"):
        transformers_logging.disable_progress_bar()
        try:
            yield
        finally:
            if had_bars:
                transformers_logging.enable_progress_bar()


@contextmanager
def _without_logs(library: str) -> Iterator[None]:
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def cache_first(name: str, load: Callable[[bool], Loaded]) -> Loaded:
    """Calls `load(local_files_only)`: with True, and if files are lacking, then with False."""
    if Path(name).is_absolute():
        return load(True)
    with suppress(OSError):
        return load(True)
    return load(False)


def read_config(name: str, key: str) -> dict[str, JsonValue]:
    """The model's config.json. `name` is a name on the hub, or a folder's absolute path."""
    file = Path(name, CONFIG_FILE)
    if not Path(name).is_absolute():
        file = _download_config(name, key)
    elif not file.exists() and Path(name, "adapter_config.json").exists():
        raise InputError(
            f"{name} holds only an adapter. Name the whole model, with the adapter merged into "
            "it: 'trickbench export RUN --to hugging-face' writes that.",
            key,
        )
    try:
        config = json.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. Name a folder that save_pretrained wrote.", key
        ) from None
    except (ValueError, RecursionError):
        config = None
    if not isinstance(config, dict):
        raise InputError(f"{file} is not a model's configuration. Save the model again.", key)
    return config


def _download_config(name: str, key: str) -> Path:
    from huggingface_hub import hf_hub_download

    def download(local_files_only: bool) -> str:
        return hf_hub_download(name, CONFIG_FILE, local_files_only=local_files_only)

    with explaining(name, "configuration", key), _without_logs("huggingface_hub"):
        return Path(cache_first(name, download))


def load_image_processor(name: str, local_files_only: bool = False) -> Any:
    """Raises whatever transformers does if the model has none, or one that needs its own code."""
    with quiet():
        from transformers import AutoImageProcessor

        def load(only_local: bool) -> Any:
            return AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False, local_files_only=only_local
            )

        return load(True) if local_files_only else cache_first(name, load)


@contextmanager
def explaining(name: str, what: str, key: str) -> Iterator[None]:
    """Turns a failure to load the model's `what`, such as its "weights", into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each format's reader, and the hub's client, has its own errors.
        raise InputError(_explanation(error, name, what), key) from None


def _explanation(error: BaseException, name: str, what: str) -> str:
    if is_caused_by(error, pickle.UnpicklingError):
        return (
            f"The {what} of {name} are damaged, or hold more than tensors, and loading other "
            "objects could run code. Save them as .safetensors."
        )
    is_folder = Path(name).is_absolute()
    if not is_folder and (explanation := explain_hub_error(error, name)):
        return explanation
    advice = "Check the folder" if is_folder else "Check the name and the network"
    problem = first_line(error)[:200].rstrip(".")
    return f"The {what} of {name} cannot be loaded ({problem}). {advice}."
