"""Writes the golden files that are missing: make_golden.py COMMAND [FOLDER]. Needs torch and torchao.

Those that exist stay as they are: they stand for the files that users already have. To cover something new, add one.

NAME.txt holds the largest error allowed, as a fraction of an output's largest value, and the number of calls. Then
come each call's inputs and PyTorch's outputs, one a line: the rank, the sizes and the elements.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch._higher_order_ops import while_loop
from torch.nn import functional
from torchao.quantization import IntxWeightOnlyConfig, MappingType, PerGroup, quantize_
from torchao.utils import unwrap_tensor_subclass

COMMAND = sys.argv[1]
FOLDER = Path(sys.argv[2]) if len(sys.argv) > 2 else Path(__file__).parent
CASES = Path(__file__).parent.parent / "executorch" / "fixtures"
FLOAT, QUANTIZED = 1e-4, 2e-2
CONTEXT = 8


class Decoder(nn.Module):
    """One attention block with a cache: two query heads share a key head."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(12, 16)
        self.norm = nn.RMSNorm(16, eps=1e-5)
        self.project = nn.Linear(16, 32)
        self.head = nn.Linear(16, 6)
        self.register_buffer("angles", torch.outer(torch.arange(CONTEXT), torch.rand(4)).repeat(1, 2))
        self.register_buffer("keys", torch.zeros(1, 1, CONTEXT, 8))
        self.register_buffer("values", torch.randn(1, 1, CONTEXT, 8))

    def forward(self, tokens, positions):
        heads = self.project(self.norm(self.embedding(tokens))).view(1, -1, 4, 8).transpose(1, 2)
        cos, sin = self.angles[positions].cos(), self.angles[positions].sin()
        query, key = (x * cos + torch.cat((-x[..., 4:], x[..., :4]), -1) * sin for x in (heads[:, :2], heads[:, 2:3]))
        self.keys.index_copy_(2, positions, key)
        self.values.index_copy_(2, positions, heads[:, 3:])
        mask = torch.arange(CONTEXT) <= positions[:, None]
        mixed = functional.scaled_dot_product_attention(query, self.keys, self.values, mask, enable_gqa=True)
        return self.head(functional.silu(mixed.transpose(1, 2).flatten(2)))


class Ranking(nn.Module):
    def forward(self, x):
        torch._assert_async((x > -100).all(), "a score is too low")
        return (
            *x.topk(2),
            x.cumsum(1),
            x.argmax(1),
            x.amax(0),
            torch.cat((x, x.flip(1)), 0),
            x.log_softmax(1),
            functional.layer_norm(x, (5,)),
            torch.where(x > 0, x.exp(), x.floor()),
            x < 0.5,
        )


class HalfWeights(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(6, 16).half())

    def forward(self, x):
        return functional.linear(x, self.weight.float())


class FromData(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 3)

    def forward(self, x):
        kept = x[x[:, 0] > 0]
        either = torch.cond(x.sum() > 0, lambda x: x[:1] * 2, lambda x: -x, (x,))
        (small,) = while_loop(lambda y: y.abs().max() > 0.5, lambda y: (y / 2,), (x * 3,))
        spectrum = torch.view_as_real(torch.fft.rfft(x.flatten(), 521))[:4]
        return kept, either, small, self.lstm(x)[0], spectrum, x + torch.rand_like(x).floor()


@torch.library.custom_op("acme::keep_above", mutates_args=())
def keep_above(x: torch.Tensor, least: float, label: str, repeats: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
    return x[x > least], x + len(label) + sum(repeats)


@keep_above.register_fake
def _(x, *_):
    return x.new_empty(torch.library.get_ctx().new_dynamic_size()), torch.empty_like(x)


class Custom(nn.Module):
    def forward(self, x):
        kept, moved = keep_above(x, 0.5, "abc", [1, 2])
        return kept * 2, moved


class CappedAttention(nn.Module):
    """Written out by hand: with capped scores and a mask that replaces them, and with sinks."""

    def __init__(self):
        super().__init__()
        self.sinks = nn.Parameter(torch.randn(2))

    def forward(self, query, key, value, visible):
        capped = torch.tanh(query @ key.mT / 3) * 3
        masked = capped.masked_fill(visible < 0, torch.finfo(torch.float32).min)
        with_sinks = torch.cat((key @ query.mT, self.sinks.view(1, 2, 1, 1).expand(1, 2, 3, 1)), -1)
        return masked.softmax(-1) @ value, with_sinks.softmax(-1)[..., :-1] @ value


class Precise(nn.Module):
    def forward(self, x):
        smaller = functional.interpolate(x, (3, 4), mode="bilinear", antialias=True)
        return x.erfc(), (x.double() @ x.double().mT).float(), smaller


class Tally(nn.Module):
    def __init__(self, adds):
        super().__init__()
        self.adds = adds
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        return self.total.add_(x if self.adds else x * 0) * x


def write(name, arguments, calls, tolerance):
    if (FOLDER / f"{name}.xnng").exists():
        return
    subprocess.run([COMMAND, "lower", *arguments, "-o", FOLDER / f"{name}.xnng"], check=True)
    lines = [f"{tolerance} {len(calls)}"]
    for array in (np.asarray(tensor) for call in calls for tensor in call):
        lines.append(" ".join(f"{number:.9g}" for number in (array.ndim, *array.shape, *array.astype(float).flat)))
    (FOLDER / f"{name}.txt").write_text("\n".join(lines) + "\n")


def save(model, example, shapes, path):
    program = torch.export.export(model.eval(), example, dynamic_shapes=shapes)
    for node in (node for module in program.graph_module.modules() for node in module.graph.nodes):
        node.meta.pop("stack_trace", None)  # It holds this machine's paths.
    torch.export.save(program, path)
    return path


def write_model(name, model, inputs, shapes, tolerance=FLOAT, flags=(), second_method=None):
    with tempfile.TemporaryDirectory() as folder:
        sources = [save(model, inputs[0], shapes, Path(folder, "model.pt2"))]
        if second_method:
            second = save(second_method, inputs[0], shapes, Path(folder, "second.pt2"))
            sources = [f"first={sources[0]}", f"second={second}"]
        calls = [[*call, *torch.utils._pytree.tree_leaves(model(*call))] for call in inputs]
        write(name, [*sources, *flags], calls, tolerance)


def write_case(name, file, tolerance):
    calls = [[a for kind in ("in", "want") for a in np.load(CASES / name / f"{kind}{n}.npz").values()] for n in (0, 1)]
    write(name, [CASES / name / file], calls, tolerance)


@torch.no_grad()
def main():
    torch.manual_seed(0)
    length = torch.export.Dim("length", max=CONTEXT)
    turns = [(torch.tensor([[3, 1, 4]]), torch.arange(3)), (torch.tensor([[5]]), torch.tensor([3]))]
    write_model("decoder", Decoder(), turns, ({1: length}, {0: length}))

    rows = ({0: torch.export.Dim("rows")},)
    write_model("ranking", Ranking(), [(torch.randn(count, 5),) for count in (2, 3)], rows)
    write_model("half_weights", HalfWeights(), [(torch.randn(count, 16),) for count in (2, 3)], rows)

    linear = nn.Sequential(nn.Linear(64, 4))
    quantize_(linear, IntxWeightOnlyConfig(torch.int4, PerGroup(32), mapping_type=MappingType.ASYMMETRIC))
    write_model("weight_only", unwrap_tensor_subclass(linear), [(torch.randn(n, 64),) for n in (2, 1)], rows)

    for name in ("int8", "dynamic_int8", "8da4w"):
        write_case(name, "model.pt2", QUANTIZED)
    write_case("channels_last", "executorch.pte", FLOAT)

    write_model("from_data", FromData(), [(torch.randn(3, 4) + shift,) for shift in (0, 3, -3)], None)
    write_model("custom/keep_above", Custom(), [(torch.tensor([0.25, 1, 2]),)], None, flags=["--custom-operators"])

    heads = [torch.randn(1, 2, 3, 8) for _ in range(3)]
    write_model("capped_attention", CappedAttention(), [(*heads, torch.ones(3, 3).tril(-1) - 0.5)], None)
    write_model("precise", Precise(), [(torch.randn(1, 1, 7, 9),)], None)
    write_model("methods", Tally(True), [(torch.randn(3),) for _ in range(2)], None, second_method=Tally(False))
    for bits in ("16", "8"):
        write_model(f"cache{bits}", Decoder(), turns, ({1: length}, {0: length}), QUANTIZED, ["--cache-bits", bits])


if __name__ == "__main__":
    main()
