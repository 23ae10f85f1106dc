"""A user's model with lines that make the host wait, and with state outside its tensors."""

from tests.support.runs import fact
from workbench_core.spec.experiment.user_code import trust

_SOURCE = """
import random

import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(784, 8), nn.BatchNorm1d(8), nn.Dropout())
        self.head = nn.Linear(8, 10)
        self.calls = 0

    def forward(self, x):
        hidden = self.body(x)
        if not self.training or hidden.is_meta:
            return self.head(hidden)
        self.calls += 1
        self.peaks = [row.max().item() for row in hidden]
        if hidden.isnan().any():
            raise ValueError("NaN")
        self.active = hidden[hidden > 0].numel()
        noise = torch.randn(8).to(x.device)
        return self.head(hidden + noise * random.random() * np.random.rand() / self.calls)
"""

WAITS_A_STEP = {
    "self.peaks = [row.max().item() for row in hidden]": 32,
    "if hidden.isnan().any():": 1,
    "self.active = hidden[hidden > 0].numel()": 1,
    "noise = torch.randn(8).to(x.device)": 1,
}
"""For a batch of 32."""


def write_waiting_model(folder):
    """Writes and trusts the file, and returns the setting that selects its model."""
    file = folder / "net.py"
    file.write_text(_SOURCE)
    trust([file])
    return {"model.source": f"{file}:Net"}


def reported_waits(run, folder):
    """The waits of each line in the run's report, after checking its file and its number."""
    waits = {}
    for place, count, source, _ in fact(run, "report_host_waits")["rows"]:
        file, _, number = place.rpartition(":")
        assert (folder.parent / file).read_text().splitlines()[int(number) - 1].strip() == source
        waits[source] = float(count)
    return waits
