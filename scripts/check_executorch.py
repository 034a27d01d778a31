#!/usr/bin/env python3
"""Exchanges models with the installed ExecuTorch wheel, both ways, and compares with PyTorch's outputs.

A case is a folder with model.pt2, in<N>.npz and want<N>.npz for each call, and a case.json that holds either
"min_sqnr_db" or "rtol" and "atol". For each case that holds an executorch.pte, or else that ExecuTorch delegates
fully, xnngraph runs ExecuTorch's .pte ("read") and ExecuTorch runs xnngraph's ("write").
Exit status 0 means that nothing was wrong or crashed.
"""

import argparse
import json
import logging
import multiprocessing
import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # Without it a quantized .pt2 does not load.
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.utils import configs
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib

Outcome = tuple[str, str]  # "passed", "refused", "wrong" or "crashed", and why.


def arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as archive:
        return [archive[name] for name in archive.files]


def calls_of(case: Path) -> list[Path]:
    return [case / f"in{n}.npz" for n in range(len(list(case.glob("in*.npz"))))]


def executorch_file(case: Path, work: Path) -> Path | None:
    """The case as ExecuTorch lowers it, or None unless that is fully delegated. Both answers are kept in `work`."""
    if (case / "executorch.pte").exists():
        return case / "executorch.pte"
    path, excuse = work / f"{case.name}.pte", work / f"{case.name}.skipped"
    if not path.exists() and not excuse.exists():
        try:
            lowered = to_edge_transform_and_lower(
                torch.export.load(case / "model.pt2"),
                partitioner=[XnnpackPartitioner()],
                transform_passes=configs.get_transform_passes(),
                compile_config=configs.get_xnnpack_edge_compile_config(),
            ).to_executorch()
            plan = lowered.executorch_program.execution_plan[0]
            if plan.operators or not plan.delegates:
                excuse.write_text(" ".join(operator.name for operator in plan.operators))
            else:
                path.write_bytes(lowered.buffer)
        except Exception as error:
            excuse.write_text(f"ExecuTorch cannot lower it: {error}")
    return path if path.exists() else None


def compare(case: Path, outputs: Path) -> Outcome:
    bar = json.loads((case / "case.json").read_text())
    for n, call in enumerate(calls_of(case)):
        results, wanted = arrays(outputs / call.name), arrays(case / f"want{n}.npz")
        if [(a.shape, a.dtype) for a in results] != [(a.shape, a.dtype) for a in wanted]:
            return "wrong", f"call {n} gave {[(a.shape, a.dtype.name) for a in results]}"
        for result, want in zip(results, wanted, strict=True):
            a, b = result.astype(np.float64), want.astype(np.float64)
            if "min_sqnr_db" in bar:
                close = np.sum((a - b) ** 2) * 10 ** (bar["min_sqnr_db"] / 10) <= np.sum(b**2)
            else:
                close = np.allclose(a, b, rtol=bar["rtol"], atol=bar["atol"], equal_nan=True)
            if not close:
                return "wrong", f"call {n} is off by up to {np.abs(a - b).max():.3g}"
    return "passed", ""


def command(*words: str | Path) -> Outcome | None:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return None
    return "refused" if done.returncode == 1 else "crashed", " ".join(done.stderr.split())


def run_on_executorch(model: Path, case: Path, outputs: Path) -> None:
    os.dup2(os.open(outputs / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
    method = portable_lib._load_program(str(model)).load_method("forward")
    for call in calls_of(case):
        results = method.call([torch.from_numpy(a).contiguous() for a in arrays(call)])
        np.savez(outputs / call.name, *[result.contiguous().numpy() for result in results])


def check_on_executorch(model: Path, case: Path, scratch: Path) -> Outcome:
    # In a child, since ExecuTorch aborts on some errors.
    child = multiprocessing.get_context("fork").Process(target=run_on_executorch, args=(model, case, scratch))
    child.start()
    child.join()
    if child.exitcode == 0:
        return compare(case, scratch)
    lines = (scratch / "log").read_text().splitlines()
    log = [line for line in lines if line.startswith("[") and "cpuinfo" not in line]
    return "crashed", f"ExecuTorch ended with {child.exitcode}: {' '.join(log[:1])}"


def check_read(tool: Path, theirs: Path, case: Path, scratch: Path) -> Outcome:
    return command(tool, "run", theirs, *calls_of(case), "-o", scratch) or compare(case, scratch)


def check_write(tool: Path, _theirs: Path, case: Path, scratch: Path) -> Outcome:
    ours = scratch / "model.pte"
    return command(tool, "lower", case / "model.pt2", "-o", ours) or check_on_executorch(ours, case, scratch)


def main() -> int:
    checks = {"read": check_read, "write": check_write}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the xnngraph command")
    parser.add_argument("folders", type=Path, nargs="+", help="cases, or folders that hold cases")
    parser.add_argument("--work", type=Path, default=Path("build/executorch"), help="keeps ExecuTorch's files")
    parser.add_argument("--directions", nargs="*", choices=checks, default=list(checks))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    cases = [spec.parent for folder in args.folders for spec in sorted(folder.rglob("case.json"))]
    counts: dict[str, Counter[str]] = {direction: Counter() for direction in args.directions}
    for case in cases:
        theirs = executorch_file(case, args.work)
        if theirs is None:
            continue
        for direction, count in counts.items():
            with tempfile.TemporaryDirectory() as scratch:
                verdict, why = checks[direction](args.tool, theirs, case, Path(scratch))
                if verdict in ("wrong", "crashed"):
                    why += (
                        f" (ExecuTorch on its own file: {' '.join(check_on_executorch(theirs, case, Path(scratch)))})"
                    )
            count[verdict] += 1
            if verdict != "passed":
                print(f"{direction} {verdict}: {case.name}: {why[:400]}", flush=True)
    for direction, count in counts.items():
        print(f"{direction}: {count.total()} of {len(cases)} cases have a .pte from ExecuTorch: {dict(count)}")
    return int(any(count["wrong"] or count["crashed"] for count in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
