"""Where the window predicts and evaluates."""

from app.state.workbench import Workbench


def inference_device(workbench: Workbench) -> str:
    """The GPU, unless something is training. A run must not run out of memory for a preview."""
    return "auto" if workbench.can_benchmark else "cpu"
