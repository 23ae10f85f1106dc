"""What a run can be exported as."""

from typing import Literal, NamedTuple


class Export(NamedTuple):
    """One format that `trickbench export` and the window offer."""

    title: str
    file_name: str
    """The name that the window suggests for the file."""
    data: Literal["needed", "optional", "unused"] = "unused"
    """Whether making it reads the run's data."""
    suits_watched_runs: bool = False
    """Whether it can be made from the records and the weights alone."""


EXPORTS = {
    "short-script": Export("Short PyTorch script", "train.py", data="needed"),
    "script": Export("Exact PyTorch script", "train.py", data="needed"),
    "safetensors": Export("Weights (safetensors)", "weights.safetensors", suits_watched_runs=True),
    "pt2": Export("torch.export program", "model.pt2"),
    "onnx": Export("ONNX model", "model.onnx"),
    "hugging-face": Export("Hugging Face folder", "model"),
    "peft-adapter": Export("LoRA adapter for peft", "adapter"),
    "report": Export("HTML report", "report.html", data="optional", suits_watched_runs=True),
    "csv": Export("Metrics (CSV)", "metrics.csv", suits_watched_runs=True),
    "parameters": Export("Weights' statistics (CSV)", "parameters.csv", suits_watched_runs=True),
    "tensorboard": Export("TensorBoard events", "events", suits_watched_runs=True),
    "trace": Export("Profiler trace", "trace.json.gz"),
}
