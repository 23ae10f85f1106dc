"""An optimizer that Trickbench does not have. Tests add it to the registry."""

import torch


class SignSgd(torch.optim.Optimizer):
    """Moves each weight by the learning rate, against the sign of its mean gradient."""

    def __init__(self, parameters, lr, beta, weight_decay):
        super().__init__(parameters, {"lr": lr, "beta": beta, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                mean = self.state[parameter].setdefault("mean", torch.zeros_like(parameter))
                mean.lerp_(parameter.grad, 1 - group["beta"])
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(mean.sign(), alpha=group["lr"])
