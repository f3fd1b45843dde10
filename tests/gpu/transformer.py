"""Trains a small transformer: `python -m tests.gpu.transformer NORM MODE` prints how that went.

NORM is "pytorch", "tensors" (the example's operator) or "addresses" (the same, given `data_ptr()`).
MODE is "eager", or one of torch.compile's.
"""

import json
import sys

import torch
from torch import nn
from torch.nn import functional

from examples import pytorch_rmsnorm as example

WIDTH, HEADS, LAYERS, WORDS, LENGTH, BATCH, STEPS = 512, 8, 4, 256, 256, 32, 30


def pytorchs_norm(x, weight):
    return functional.rms_norm(x.float(), weight.shape, weight.float(), 1e-6).to(x.dtype)


def launch_with_addresses(name, blocks, *arguments):
    kernel = example.program[f"{name}<{example.C_TYPES[arguments[0].dtype]}>"]
    addresses = [it.data_ptr() if isinstance(it, torch.Tensor) else it for it in arguments]
    kernel[blocks, 256, torch.cuda.current_stream()](*addresses)


class Layer(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norm = norm
        self.first, self.second = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))
        self.split, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        heads = self.split(self.norm(x, self.first)).view(BATCH, LENGTH, 3, HEADS, -1)
        mixed = functional.scaled_dot_product_attention(
            *heads.permute(2, 0, 3, 1, 4), is_causal=True
        )
        x = x + self.merge(mixed.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.norm(x, self.second))))


def train(norm, mode):
    torch.manual_seed(0)
    layers = [nn.Embedding(WORDS, WIDTH), *(Layer(norm) for _ in range(LAYERS))]
    model = nn.Sequential(*layers, nn.Linear(WIDTH, WORDS)).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def loss_of(words):
        guesses = model(words[:, :-1]).flatten(0, 1).float()
        return functional.cross_entropy(guesses, words[:, 1:].flatten())

    if mode != "eager":
        loss_of = torch.compile(loss_of, mode=mode, fullgraph=True)
    losses = []
    for _ in range(STEPS):  # each word is a little more than the one before
        words = torch.randint(1, 4, (BATCH, LENGTH + 1), device="cuda").cumsum(1) % WORDS
        loss = loss_of(words)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach().clone())
    return {
        "losses": torch.stack(losses).tolist(),
        "allocated": torch.cuda.max_memory_allocated(),
        "reserved": torch.cuda.max_memory_reserved(),
        "skipped_graphs": torch._dynamo.utils.counters["inductor"]["cudagraph_skips"],
    }


if __name__ == "__main__":
    name, mode = sys.argv[1:]
    if name == "addresses":
        example.launch = launch_with_addresses
    print(json.dumps(train(pytorchs_norm if name == "pytorch" else example.rms_norm, mode)))
