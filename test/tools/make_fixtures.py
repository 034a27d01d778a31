"""Writes fixtures/. Needs torch."""

from pathlib import Path

import numpy as np
import torch
from torch.export.pt2_archive._package import package_pt2

FOLDER = Path(__file__).parent / "fixtures"
CONTEXT = 16


class Decoder(torch.nn.Module):
    """Keeps each token's embedding at its position, and projects the sum of all that it has kept."""

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(12, 8)
        self.head = torch.nn.Linear(8, 12)
        self.register_buffer("cache", torch.zeros(1, CONTEXT, 8))

    def forward(self, input_ids, cache_position):
        self.cache.index_copy_(1, cache_position, self.embedding(input_ids))
        return self.head(self.cache.sum(dim=1))


class Remember(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(32, 32)
        self.register_buffer("cache", torch.ones(1, 32))

    def forward(self, x):
        self.cache.copy_(self.layer(x).mean(dim=0, keepdim=True))
        return x.sum()


class Recall(Remember):
    def forward(self, x):
        return self.layer(self.cache + x)


def bare(program):
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds this machine's paths.
    return program


def save(program, name):
    torch.export.save(bare(program), FOLDER / name)


@torch.no_grad()
def write_methods():
    torch.manual_seed(0)
    remember, recall = Remember().eval(), Recall().eval()
    recall.load_state_dict(remember.state_dict())
    rows, cue = torch.randn(3, 32), torch.randn(1, 32)
    save(torch.export.export(remember, (rows,)), "remember.pt2")
    save(torch.export.export(recall, (cue,)), "recall.pt2")
    both = {name: torch.export.export(torch.nn.Linear(4, 3), (torch.ones(2, 4),)) for name in ("model", "postprocess")}
    package_pt2(FOLDER / "two_programs.pt2", exported_programs={name: bare(each) for name, each in both.items()})
    before = recall(cue)
    remember(rows)
    recall.load_state_dict(remember.state_dict())
    np.savez(FOLDER / "memory.npz", rows, cue, before, recall(cue))


def write_arrays():
    counting = np.arange(24).reshape(2, 3, 4)
    np.savez_compressed(
        FOLDER / "layouts.npz",
        plain=counting.astype("<f4"),
        fortran=np.asfortranarray(counting.astype("<f4")),
        big_endian=counting.astype(">f4"),
        both=np.asfortranarray(counting.astype(">f8")),
        half=counting.astype("<f2"),
        int16=counting.astype(">i2"),
        uint16=counting.astype(">u2"),
        uint32=counting.astype("<u4"),
        uint64=counting.astype("<u8"),
    )
    for version in (1, 2, 3):
        with open(FOLDER / f"version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, counting.astype("<f4"), version=(version, 0))


@torch.no_grad()
def write_decoder():
    torch.manual_seed(0)
    model = Decoder().eval()
    prompt = (torch.tensor([[3, 1, 4]]), torch.arange(3))
    length = torch.export.Dim("length", max=CONTEXT)
    save(torch.export.export(model, prompt, dynamic_shapes=({1: length}, {0: length})), "decoder.pt2")

    step = (torch.tensor([[5]]), torch.tensor([3]))
    np.savez(FOLDER / "prompt.npz", *prompt)
    np.savez(FOLDER / "step.npz", cache_position=step[1].int(), input_ids=step[0])
    np.savez(FOLDER / "want.npz", prompt=model(*prompt), step=model(*step))


if __name__ == "__main__":
    write_arrays()
    write_decoder()
    write_methods()
