"""Measures what lowering costs: CPU time against ExecuTorch's, within a cap on private memory.

  lowering.py XNNGRAPH CASE_DIR... [--llm-peers DIR]
  lowering.py XNNGRAPH --scaling

ExecuTorch's seconds come from the peers.json that `peers.py prepare` or `peers_llm.py prepare` wrote on this machine.
--scaling lowers and loads a stack of linear layers, then one with ten times the nodes, then ten times the weights.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

PRIVATE_BYTES = 256 << 20
ROUNDS = 3


def lowering_seconds(tool: Path, source: Path, destination: Path) -> float:
    """The least CPU time, user and system, of a few runs."""

    def once() -> float:
        child = subprocess.Popen(
            [tool, "lower", source, "-o", destination],
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (PRIVATE_BYTES, PRIVATE_BYTES)),
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"{source} did not lower within {PRIVATE_BYTES >> 20} MiB")
        return usage.ru_utime + usage.ru_stime

    return min(once() for _ in range(ROUNDS))


def compare(tool: Path, cases: list[Path], llm_peers: Path | None, scratch: Path) -> None:
    print("| Model | xnngraph, CPU s | ExecuTorch, CPU s | Ratio |\n|---|---|---|---|")
    for case in cases:
        is_decoder = llm_peers is not None and not (case / "peers.json").exists()
        record = json.loads(((llm_peers if llm_peers and is_decoder else case) / "peers.json").read_text())
        theirs = record["executorch"]["cpu_s" if is_decoder else "lower_cpu_s"]
        ours = lowering_seconds(tool, case / "model.pt2", scratch / "model.xnng")
        print(f"| {case.name} | {ours:.2f} | {theirs:.0f} | {theirs / ours:.0f} |", flush=True)


def scaling(tool: Path, scratch: Path) -> None:
    import torch

    print("| Layers | Weights, MB | Lowering, CPU s | Load, ms | Resident, MiB |\n|---|---|---|---|---|")
    source, model = scratch / "model.pt2", scratch / "model.xnng"
    for layers, width in ((200, 250), (2000, 79), (200, 790)):
        blocks = [module for _ in range(layers) for module in (torch.nn.Linear(width, width), torch.nn.Tanh())]
        torch.export.save(torch.export.export(torch.nn.Sequential(*blocks), (torch.ones(1, width),)), source)
        seconds = lowering_seconds(tool, source, model)
        bench: list[str | Path] = [tool, "bench", model, "--threads", "1", "--seconds", "0.1", "--json"]
        runs = [json.loads(subprocess.run(bench, capture_output=True, check=True).stdout) for _ in range(ROUNDS)]
        load_ms, rss_mb = (min(run[key] for run in runs) for key in ("load_ms", "rss_mb"))
        print(f"| {layers} | {layers * width * width * 4e-6:.0f} | {seconds:.2f} | {load_ms:.0f} | {rss_mb:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", type=Path)
    parser.add_argument("cases", type=Path, nargs="*")
    parser.add_argument("--llm-peers", type=Path)
    parser.add_argument("--scaling", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.cases:
            compare(args.tool, args.cases, args.llm_peers, Path(scratch))
        if args.scaling:
            scaling(args.tool, Path(scratch))


if __name__ == "__main__":
    main()
