"""Runs a module that trains, and has it wait for its turn after every few optimizer steps.

`interleaved.py` starts it: python await_turns.py SOCKET STEPS MODULE ARGUMENT...
"""

import runpy
import socket
import sys
from itertools import count

from torch.optim.optimizer import register_optimizer_step_post_hook


def main() -> None:
    _, descriptor, steps_per_turn, *command = sys.argv
    channel = socket.socket(fileno=int(descriptor))
    steps = count(1)

    def after_step(*_: object) -> None:
        if next(steps) % int(steps_per_turn) == 0:
            channel.sendall(b".")
            channel.recv(1)

    register_optimizer_step_post_hook(after_step)
    sys.argv = command
    runpy.run_module(command[0], run_name="__main__")


if __name__ == "__main__":
    main()
