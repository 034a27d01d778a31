"""Times recurrent layers beside ONNX Runtime, and mixtures of experts beside a dense layer: dynamic.py COMMAND"""

import argparse
import json
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn
from torch.nn import functional

SECONDS = 0.4
ROUNDS = 3
EXPERTS, CHOSEN, WIDTH, INNER = 32, 4, 1024, 256


class Recurrent(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.layer(x)[0]
        return outputs


class Gated(nn.Module):
    def __init__(self, inner: int) -> None:
        super().__init__()
        self.up = nn.Linear(WIDTH, 2 * inner, bias=False)
        self.down = nn.Linear(inner, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate, up = self.up(x).chunk(2, -1)
        result: Tensor = self.down(functional.silu(gate) * up)
        return result


def route(scores: Tensor) -> tuple[Tensor, Tensor]:
    """With noise, so that each call chooses other experts, as each token does."""
    weights, chosen = (scores + 8 * torch.rand_like(scores)).softmax(-1).topk(CHOSEN)
    return weights, chosen


class LoopedExperts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS, bias=False)
        self.experts = nn.ModuleList(Gated(INNER) for _ in range(EXPERTS))

    def forward(self, x: Tensor) -> Tensor:
        weights, chosen = route(self.router(x))
        total = torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            token, rank = torch.where(chosen == number)
            total = total.index_add(0, token, expert(x[token]) * weights[token, rank, None])
        return total


class GroupedExperts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.router = nn.Linear(WIDTH, EXPERTS, bias=False)
        self.up = nn.Parameter(torch.randn(EXPERTS, 2 * INNER, WIDTH, dtype=torch.bfloat16) / 32)
        self.down = nn.Parameter(torch.randn(EXPERTS, WIDTH, INNER, dtype=torch.bfloat16) / 16)

    def forward(self, x: Tensor) -> Tensor:
        weights, chosen = route(self.router(x))
        experts, order = chosen.flatten().sort()
        ends = experts.float().histc(EXPERTS, 0, EXPERTS - 1).cumsum(0, dtype=torch.int32)
        gate, up = torch._grouped_mm(x[order // CHOSEN].bfloat16(), self.up.mT, ends).chunk(2, -1)
        rows = torch._grouped_mm(functional.silu(gate) * up, self.down.mT, ends).float()
        return (rows[order.argsort()].view(-1, CHOSEN, WIDTH) * weights[..., None]).sum(1)


def lowered(command: Path, model: nn.Module, x: Tensor, path: Path, *flags: str) -> Path:
    torch.export.save(torch.export.export(model.eval(), (x,)), path.with_suffix(".pt2"))
    subprocess.run([command, "lower", path.with_suffix(".pt2"), "-o", path, *flags], check=True, capture_output=True)
    np.savez(path.with_suffix(".npz"), x.float().numpy())
    return path


def our_ms(command: Path, path: Path, threads: int) -> float:
    line = [str(command), "bench", str(path), str(path.with_suffix(".npz")), "--json", "--threads", str(threads)]
    report = json.loads(subprocess.run([*line, "--seconds", str(SECONDS)], check=True, capture_output=True).stdout)
    return float(report["min_ms"])


def peer_ms(path: Path, x: Tensor, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    feed = {session.get_inputs()[0].name: x.numpy()}
    best, end = np.inf, time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        session.run(None, feed)
        best = min(best, time.perf_counter() - start)
    return 1000 * best


def time_recurrent(command: Path, folder: Path, threads: int) -> None:
    print("| Layer | Width | Batch | ms | ONNX Runtime | Ratio |\n|---|---|---|---|---|---|")
    for kind in (nn.LSTM, nn.GRU, nn.RNN):
        for width, batch in ((64, 1), (256, 1), (512, 1), (256, 16)):
            model, x = Recurrent(kind(width, width)), torch.randn(100, batch, width)
            path = lowered(command, model, x, folder / "recurrent.xnng")
            torch.onnx.export(model, (x,), path.with_suffix(".onnx"), dynamo=False)
            pairs = [
                (our_ms(command, path, threads), peer_ms(path.with_suffix(".onnx"), x, threads)) for _ in range(ROUNDS)
            ]
            ours, theirs = np.min(pairs, 0)
            print(
                f"| {kind.__name__} | {width} | {batch} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f} |", flush=True
            )


def time_experts(command: Path, folder: Path, threads: int) -> None:
    print("\n| Spelling | Weights | ms | Dense | Cost |\n|---|---|---|---|---|")
    x = torch.randn(1, WIDTH)
    for model, dtype in ((LoopedExperts(), torch.float32), (GroupedExperts(), torch.bfloat16)):
        for flags in ((), ("--quantize", "dynamic-int8"), ("--quantize", "8da4w", "--round-only")):
            sparse = lowered(command, model, x, folder / "sparse.xnng", *flags)
            dense = lowered(command, Gated(CHOSEN * INNER).to(dtype), x.to(dtype), folder / "dense.xnng", *flags)
            ours, least = np.min([[our_ms(command, p, threads) for p in (sparse, dense)] for _ in range(ROUNDS)], 0)
            name = flags[1] if flags else str(dtype).removeprefix("torch.")
            print(f"| {type(model).__name__} | {name} | {ours:.3f} | {least:.3f} | {ours / least:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        time_recurrent(arguments.command, Path(folder), arguments.threads)
        time_experts(arguments.command, Path(folder), arguments.threads)


if __name__ == "__main__":
    main()
