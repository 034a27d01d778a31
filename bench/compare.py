#!/usr/bin/env python3
"""Time xnngraph and its peers in turn on prepared zoo cases, and print the ratios.

  compare.py XNNGRAPH CASE_DIR... [--llm-peers DIR] [--threads N] [--rounds N]

A case needs `peers.py prepare`; smollm2_8da4w needs `peers_llm.py prepare DIR` and --llm-peers DIR,
and meets the peers that were prepared.
Every figure is the best of the rounds, and the peer is whichever is best at that figure.
A ratio above 1 means that xnngraph is ahead. Run it on an idle machine.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
Command = list[str | Path]
Figures = dict[str, float]
SPEED = ("min_ms", "prefill_tok_s", "decode_tok_s")


def output(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-1000:]}")
    return done.stdout


def commands(args: argparse.Namespace, case: Path, scratch: Path) -> tuple[Command, dict[str, Command]]:
    model, threads = scratch / "model.xnng", ["--threads", str(args.threads)]
    output([args.tool, "lower", case / "model.pt2", "-o", model])
    ours: Command = [args.tool, "bench", model, "--json", *threads]
    if case.name == "smollm2_8da4w":
        ours += ["--prefill", "128", "--decode", "64"]
        script, folder, peers = (
            "peers_llm.py",
            args.llm_peers,
            tuple(json.loads((args.llm_peers / "peers.json").read_text())),
        )
    else:
        ours.insert(3, case / "in0.npz")
        script, folder, peers = "peers.py", case, ("executorch", "onnxruntime")
    return ours, {peer: [sys.executable, HERE / script, "time", folder, "--peer", peer, *threads] for peer in peers}


def best(samples: list[Figures], key: str) -> float:
    values = [sample[key] for sample in samples]
    return max(values) if key.endswith("_tok_s") else min(values)


def measure(args: argparse.Namespace, case: Path) -> dict[str, float]:
    """Prints one row per figure and returns the ratios."""
    mine: list[Figures] = []
    cached: list[Figures] = []
    theirs: dict[str, list[Figures]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        ours, peers = commands(args, case, Path(scratch))
        for _ in range(args.rounds):
            mine.append(json.loads(output(ours)))
            for peer, command in peers.items():
                theirs.setdefault(peer, []).append(json.loads(output(command).splitlines()[-1]))
        for _ in range(2):  # The first run fills the cache.
            cached.append(json.loads(output([*ours, "--cache", Path(scratch) / "cache"])))
    first_peer = next(iter(theirs.values()))[0]
    rows = [(key, key, best(mine, key)) for key in (*SPEED, "load_ms", "rss_mb") if key in first_peer]
    ratios = {}
    for label, key, value in [*rows, ("cached_load_ms", "load_ms", cached[-1]["load_ms"])]:
        by_peer = {peer: best(samples, key) for peer, samples in theirs.items()}
        rate = key.endswith("_tok_s")
        peer = sorted(by_peer, key=lambda name: by_peer[name], reverse=rate)[0]
        ratios[label] = value / by_peer[peer] if rate else by_peer[peer] / value
        print(
            f"| {case.name} | {label} | {value:.2f} | {by_peer[peer]:.2f} | {peer} | {ratios[label]:.2f} |", flush=True
        )
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--llm-peers", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--least",
        nargs="*",
        default=[],
        metavar="FIGURE=RATIO",
        help="fail below these; FIGURE is a row's name, or `mean` for the speeds' geometric mean",
    )
    args = parser.parse_args()
    if not args.llm_peers and any(case.name == "smollm2_8da4w" for case in args.cases):
        parser.error("smollm2_8da4w needs --llm-peers")

    print("| Model | Figure | xnngraph | Best peer | Which | Ratio |\n|---|---|---|---|---|---|")
    ratios = {(case.name, key): ratio for case in args.cases for key, ratio in measure(args, case).items()}
    mean = statistics.geometric_mean(ratio for (_, key), ratio in ratios.items() if key in SPEED)
    ratios["all", "mean"] = mean
    least = {key: float(value) for key, value in (item.split("=") for item in args.least)}
    short = [f"{name} {key} {ratio:.2f}" for (name, key), ratio in ratios.items() if ratio < least.get(key, 0)]
    print(f"speed over the best peer, geometric mean: {mean:.2f}" + (f"; short: {', '.join(short)}" if short else ""))
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
