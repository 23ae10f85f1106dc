"""nanoGPT's small model in a plain PyTorch loop: python plain_gpt.py TEXT STEPS HELD_OUT THREADS

`nano_gpt.py` compares Trickbench with this. It records nothing, and saves no checkpoint.
"""

import json
import math
import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

LAYERS, HEADS, WIDTH, CONTEXT, BATCH_SIZE = 4, 4, 128, 64, 12


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH, bias=False)
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.mlp_norm = nn.LayerNorm(WIDTH, bias=False)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.query_key_value(self.attention_norm(x)).chunk(3, dim=-1)
        query, key, value = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.narrow(functional.gelu(self.widen(self.mlp_norm(x))))


class Gpt(nn.Module):
    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary_size, WIDTH)
        self.positions = nn.Parameter(torch.empty(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.norm = nn.LayerNorm(WIDTH, bias=False)
        for name, weight in self.named_parameters():
            if name.endswith(("out.weight", "narrow.weight")):
                nn.init.normal_(weight, std=0.02 / math.sqrt(2 * LAYERS))
            elif weight.ndim > 1:
                nn.init.normal_(weight, std=0.02)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        x = self.blocks(self.embed(ids) + self.positions)
        return functional.linear(self.norm(x), self.embed.weight)


def loss_of(model: Gpt, windows: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def learning_rate(step: int, steps: int) -> float:
    warmup = steps // 20
    if step < warmup:
        return 1e-3 * (step + 1) / (warmup + 1)
    return 1e-4 + 4.5e-4 * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup)))


def main() -> None:
    text = Path(sys.argv[1]).read_text("utf-8")
    steps, held_out = int(sys.argv[2]), float(sys.argv[3])
    torch.set_num_threads(int(sys.argv[4]))
    torch.manual_seed(0)
    ids_of = {character: number for number, character in enumerate(sorted(set(text)))}
    ids = torch.tensor([ids_of[character] for character in text])
    split = round(len(ids) * (1 - held_out))
    training = ids[:split].unfold(0, CONTEXT + 1, 1)
    validation = ids[split:].unfold(0, CONTEXT + 1, CONTEXT)

    model = Gpt(len(ids_of) + 1)  # Trickbench has one more token, for unknown characters.
    weights = list(model.parameters())
    groups = [
        {"params": [each for each in weights if each.ndim > 1], "weight_decay": 0.1},
        {"params": [each for each in weights if each.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(step, steps)
        loss_of(model, training[torch.randint(len(training), (BATCH_SIZE,))]).backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    with torch.inference_mode():
        total = sum(loss_of(model, batch) * len(batch) for batch in validation.split(BATCH_SIZE))
    parameters = sum(each.numel() for each in weights)
    print(json.dumps({"loss": float(total) / len(validation), "parameters": parameters}))


if __name__ == "__main__":
    main()
