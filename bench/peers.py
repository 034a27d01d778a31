"""Prepares the peers for cases from export_zoo.py: peers.py prepare CASE_DIR... [--peer PEER]

It writes each peer's file into the case, with peers.json, and float0.npz: the float model's answer to the first call.
For a quantized case ONNX Runtime quantizes the float twin itself, in the way that suits its kernels. OpenVINO reads
ONNX Runtime's file. MNN converts that, for the float models that take images.

Linux only. Heavy imports are inside the functions so that they can be timed apart.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from engines import ENGINES, arrays, onnxruntime_session, sqnr_db
from process import memory_mb

Record = dict[str, Any]
Lower = Callable[[Path, Path], Callable[[], Record]]  # Returns a function describing the result.
PEERS = [name for name in ENGINES if name != "xnngraph"]


def cpu_s() -> float:
    return sum(os.times()[:4])  # With children: ExecuTorch runs flatc.


# ExecuTorch


def executorch_lowering() -> Lower:
    import torch
    import torch.ao.quantization.fx._decomposed  # noqa: F401  Or a quantized .pt2 will not load.
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.utils import configs
    from executorch.exir import to_edge_transform_and_lower

    # Attention otherwise gains eq, logical_not, any, full_like and where over every score
    # matrix, all outside XNNPACK. They matter only if a whole row is masked.
    torch._decomp.decomposition_table[torch.ops.aten._safe_softmax.default] = torch.softmax

    def lower(source: Path, artifact: Path) -> Callable[[], Record]:
        program = torch.export.load(source / "model.pt2")
        lowered = to_edge_transform_and_lower(
            program,
            partitioner=[XnnpackPartitioner()],
            transform_passes=configs.get_transform_passes(),  # Drops no-op expands.
            compile_config=configs.get_xnnpack_edge_compile_config(),
        ).to_executorch()
        with artifact.open("wb") as file:
            lowered.write_to_file(file)

        def describe() -> Record:
            plan = lowered.executorch_program.execution_plan[0]
            steps = [i.instr_args for chain in plan.chains for i in chain.instructions]
            kernels = Counter(plan.operators[s.op_index].name for s in steps if hasattr(s, "op_index"))
            return {
                "partitions": len(steps) - kernels.total(),
                "undelegated": dict(kernels.most_common()),
                "planned_arena_mb": round(sum(plan.non_const_buffer_sizes) / 2**20, 1),
            }

        return describe

    return lower


# ONNX Runtime


def onnxruntime_lowering() -> Lower:
    import onnx
    import onnxscript  # noqa: F401
    import torch
    from onnxruntime import quantization as q

    class Calibration(q.CalibrationDataReader):
        def __init__(self, source: Path, names: Sequence[str]) -> None:
            paths = sorted(source.glob("calibration*.npz"))
            self.feeds = (dict(zip(names, arrays(path), strict=True)) for path in paths)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    def lower(source: Path, artifact: Path) -> Callable[[], Record]:
        program = torch.export.load(source / "model.pt2")
        # Opset 23 has a fused Attention operator, which the default opset lacks.
        attention = any("scaled_dot_product" in str(node.target) for node in program.graph.nodes)
        exported = torch.onnx.export(program, opset_version=23 if attention else None, verbose=False)
        notes: Record = {}
        quantization = json.loads((source / "case.json").read_text()).get("quantize")
        if quantization is None:
            exported.save(artifact, external_data=False)
        else:
            plain, ready = source / "plain.onnx", source / "ready.onnx"
            exported.save(plain, external_data=False)
            try:
                q.quant_pre_process(plain, ready)
            except Exception as error:  # It raises bare Exception and AssertionError.
                notes["worked_around"] = f"quant_pre_process: {error!r}; skipped symbolic shapes"
                q.quant_pre_process(plain, ready, skip_symbolic_shape=True)
            if quantization == "static":
                names = [value.name for value in exported.model.graph.inputs]
                q.quantize_static(
                    ready,
                    artifact,
                    Calibration(source, names),
                    quant_format=q.QuantFormat.QDQ,
                    per_channel=True,
                    activation_type=q.QuantType.QUInt8,  # What its x86 kernels take.
                )
            else:
                # Its default set, less Conv. Gather covers the embedding tables.
                q.quantize_dynamic(ready, artifact, ["MatMul", "Gather"], per_channel=True)

        def describe() -> Record:
            with tempfile.NamedTemporaryFile(suffix=".onnx") as optimized:
                onnxruntime_session(artifact, 1, save_to=optimized.name)
                operators = Counter(node.op_type for node in onnx.load(optimized.name).graph.node)
            return {"operators_after_fusion": dict(operators.most_common()), **notes}

        return describe

    return lower


# MNN


def mnn_lowering() -> Lower:
    import _tools  # MNN's converter, without the command that reports its use.

    def lower(source: Path, artifact: Path) -> Callable[[], Record]:
        onnx_file = artifact.with_name(ENGINES["onnxruntime"].artifact)
        _tools.mnnconvert(["", "-f", "ONNX", "--modelFile", str(onnx_file), "--MNNModel", str(artifact)])
        return dict

    return lower


LOWERINGS = {"executorch": executorch_lowering, "onnxruntime": onnxruntime_lowering, "mnn": mnn_lowering}


# Steps. Each needs a fresh process.


def lower_step(case: Path, peer: str, source: Path) -> Record:
    """lower_* covers reading the .pt2 up to the written artifact. Peak RSS includes imports."""
    wall0, cpu0 = time.perf_counter(), cpu_s()
    lower = LOWERINGS[peer]()
    wall1, cpu1, imported_mb = time.perf_counter(), cpu_s(), memory_mb("VmRSS")
    artifact = case / ENGINES[peer].artifact
    describe = lower(source, artifact)
    cost = {
        "import_wall_s": wall1 - wall0,
        "import_cpu_s": cpu1 - cpu0,
        "import_rss_mb": imported_mb,
        "lower_wall_s": time.perf_counter() - wall1,
        "lower_cpu_s": cpu_s() - cpu1,
        "lower_peak_rss_mb": memory_mb("VmHWM"),
        "file_mb": artifact.stat().st_size / 2**20,
    }
    return {key: round(value, 2) for key, value in cost.items()} | describe()


def check_step(case: Path, peer: str, source: Path) -> Record:
    run = ENGINES[peer].start(1)(case / ENGINES[peer].artifact)
    return {"sqnr_db": sqnr_db(run(arrays(case / "in0.npz")), arrays(source / "want0.npz"))}


# Driver


def in_subprocess(step: str, case: Path, peer: str, source: Path) -> Record:
    command: list[str | Path] = [sys.executable, __file__, step, case.resolve(), "--peer", peer]
    # ONNX Runtime leaves a copy of the model in the working folder when its shape inference fails.
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run([*command, "--source", source.resolve()], capture_output=True, text=True, cwd=scratch)
    if done.returncode:
        return {"error": f"{step} exited with {done.returncode}: {done.stderr[-2000:]}"}
    return json.loads(next(line for line in done.stdout.splitlines()[::-1] if line.startswith("{")))


def write_float_twin(name: str, folder: Path) -> None:
    """The unquantized form of a zoo entry, for ONNX Runtime to quantize in its own way."""
    from dataclasses import replace

    from export_zoo import ZOO, write_case

    model = write_case(replace(ZOO[name], quantization=None), folder)
    for i, call in enumerate(model.calibration):
        np.savez(folder / f"calibration{i}.npz", *(t.numpy() for t in call))
    (folder / "case.json").write_text(json.dumps({"quantize": ZOO[name].quantization}))


def prepare(case: Path, peers: Sequence[str]) -> None:
    """A peer that cannot take the model has its error recorded."""
    report = case / "peers.json"
    records = json.loads(report.read_text()) if report.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        twin = case
        if "min_sqnr_db" in json.loads((case / "case.json").read_text()):
            twin = Path(scratch)
            write_float_twin(case.resolve().name, twin)
        shutil.copy(twin / "want0.npz", case / "float0.npz")
        for peer in peers:
            if peer == "mnn" and (twin != case or arrays(case / "in0.npz")[0].ndim != 4):
                continue
            record: Record = {}
            if peer in LOWERINGS:
                (case / ENGINES[peer].artifact).unlink(missing_ok=True)
                record = in_subprocess("lower", case, peer, twin if peer == "onnxruntime" else case)
            if "error" not in record:
                record |= in_subprocess("check", case, peer, twin)
            records[peer] = record
            report.write_text(json.dumps(records, indent=2) + "\n")
            print(case.name, peer, record.get("error") or f"{record['sqnr_db']} dB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["prepare", "lower", "check"], metavar="prepare")
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--peer", choices=PEERS, action="append")
    parser.add_argument("--source", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    for case in args.cases:
        if args.step == "prepare":
            prepare(case, args.peer or PEERS)
        else:
            step = lower_step if args.step == "lower" else check_step
            print("\n" + json.dumps(step(case, args.peer[0], args.source)), flush=True)


if __name__ == "__main__":
    main()
