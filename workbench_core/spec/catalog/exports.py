"""What a run can be exported as."""

from typing import Literal, NamedTuple


class Export(NamedTuple):
    """One format that `trickbench export` and the window offer."""

    title: str
    file_name: str
    """The name that the window suggests for the file."""
    data: Literal["needed", "optional", "unused"] = "unused"
    """Whether making it reads the run's data."""


EXPORTS = {
    "short-script": Export("Short PyTorch script", "train.py", data="needed"),
    "script": Export("Exact PyTorch script", "train.py", data="needed"),
    "safetensors": Export("Weights (safetensors)", "weights.safetensors"),
    "pt2": Export("torch.export program", "model.pt2"),
    "onnx": Export("ONNX model", "model.onnx"),
    "report": Export("HTML report", "report.html", data="optional"),
    "csv": Export("Metrics (CSV)", "metrics.csv"),
    "tensorboard": Export("TensorBoard events", "events"),
    "trace": Export("Profiler trace", "trace.json.gz"),
}
