"""The versions and the hardware that the report was made with."""

from importlib import metadata

from gpu.findings import Recorder

PACKAGES = (
    "torch",
    "torchvision",
    "numpy",
    "h5py",
    "pillow",
    "simplejpeg",
    "pyarrow",
    "safetensors",
    "pydantic",
    "tomlkit",
    "typer",
    "rich",
    "psutil",
    "nvidia-ml-py",
    "scipy",
    "matplotlib",
    "jinja2",
    "cloudpickle",
    "pytest",
    "pytest-timeout",
    "pytest-xdist",
    "hypothesis",
)
"""What the report needs, out of all that Trickbench and its tests depend on."""


def describe(device: str, recorder: Recorder) -> None:
    _describe_packages(recorder)

    import torch

    if device == "cuda" and not torch.cuda.is_available():
        text = f"torch {torch.__version__} finds no GPU. Check nvidia-smi, or use --device cpu."
        recorder.record("GPU", "failed", text)
        device = "cpu"

    from workbench_core.backend.probes.machine import describe_machine

    for name, value in describe_machine(torch.device(device)).items():
        if name == "memory_bytes":
            recorder.record("memory", "found", f"{int(str(value)) / 2**30:.1f} GiB")
        elif name not in PACKAGES:
            recorder.record(name, "found", str(value))
    if device == "cuda":
        _describe_gpus(recorder)


def _describe_packages(recorder: Recorder) -> None:
    versions, missing = [], []
    for name in PACKAGES:
        try:
            versions.append(f"{name} {metadata.version(name)}")
        except metadata.PackageNotFoundError:
            missing.append(name)
    recorder.record("packages", "found", ", ".join(versions))
    if missing:
        recorder.record("missing packages", "failed", f"Run: pip install {' '.join(missing)}")


def _describe_gpus(recorder: Recorder) -> None:
    import pynvml
    import torch

    recorder.record("cudnn", "found", str(torch.backends.cudnn.version()))
    for index in range(torch.cuda.device_count()):
        gpu = torch.cuda.get_device_properties(index)
        size = f"{gpu.total_memory / 2**30:.1f} GiB"
        text = f"{gpu.name}, compute capability {gpu.major}.{gpu.minor}, {size}"
        recorder.record(f"cuda:{index}", "found", text)
    free, _ = torch.cuda.mem_get_info()
    recorder.record("free on cuda:0", "found", f"{free / 2**30:.1f} GiB")
    pynvml.nvmlInit()
    recorder.record("driver", "found", pynvml.nvmlSystemGetDriverVersion())
