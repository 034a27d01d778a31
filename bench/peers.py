"""Build and time the peers, ExecuTorch and ONNX Runtime, on cases from export_zoo.py.

  peers.py prepare CASE_DIR... [--peer PEER]
      Writes executorch.pte, onnxruntime.onnx and peers.json into each case.
  peers.py time CASE_DIR --peer PEER --threads N
      Prints one JSON line for the call in0.npz.

For a quantized case ONNX Runtime quantizes the float twin itself, so the want files and the
bar do not apply to it: compare the peers by sqnr_db_against_float. ExecuTorch is measured
through its Python wheel. Its load_ms and rss_mb include an arena sized for the largest
dynamic shape, and its rss_mb includes mapped pages of the file.

Linux only. Heavy imports are inside the functions so that they can be timed apart.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from process import memory_mb

Arrays = Sequence[np.ndarray]
Record = dict[str, Any]
Run = Callable[[Arrays], Arrays]
Load = Callable[[Path], Run]
Lower = Callable[[Path, Path], Callable[[], Record]]  # Returns a function describing the result.

ARTIFACTS = {"executorch": "executorch.pte", "onnxruntime": "onnxruntime.onnx"}


def arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as npz:
        return [npz[f"arr_{i}"] for i in range(len(npz.files))]


def cpu_s() -> float:
    return sum(os.times()[:4])  # With children: ExecuTorch runs flatc.


def sqnr_db(got: Arrays, want: Arrays) -> float:
    """Of the worst output, capped at 200 dB."""
    worst = 200.0
    for g, w in zip(got, want, strict=True):
        if g.shape != w.shape or not np.isfinite(g).all():
            raise ValueError(f"output of shape {g.shape} is not finite or not of shape {w.shape}")
        signal = w.astype(np.float64)
        if noise := np.sum((g - signal) ** 2):
            worst = min(worst, float(10 * np.log10(np.sum(signal**2) / noise)))
    return round(worst, 1)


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


def executorch_runtime(threads: int) -> Load:
    import torch
    from executorch.extension.pybindings import portable_lib as lib

    import executorch.kernels.quantized  # noqa: F401  # isort: skip  For undelegated quantize ops.

    torch.set_num_threads(threads)  # Its fallback matrix products call PyTorch's BLAS.
    lib._unsafe_reset_threadpool(threads)
    if lib._threadpool_get_thread_count() != threads:
        raise RuntimeError(f"ExecuTorch did not accept {threads} threads")

    def load(artifact: Path) -> Run:
        program = lib._load_program(str(artifact), program_verification=lib.Verification.Minimal)
        method = program.load_method("forward")

        def run(inputs: Arrays) -> Arrays:
            outputs = method.call([torch.from_numpy(a) for a in inputs], clone_outputs=False)
            return [t.numpy() for t in outputs]  # Valid until the next call.

        return run

    return load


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


def onnxruntime_session(artifact: Path, threads: int, save_to: str = "") -> Any:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.optimized_model_filepath = save_to
    return ort.InferenceSession(artifact, options, providers=["CPUExecutionProvider"])


def onnxruntime_runtime(threads: int) -> Load:
    import onnxruntime  # noqa: F401

    def load(artifact: Path) -> Run:
        session = onnxruntime_session(artifact, threads)
        names = [value.name for value in session.get_inputs()]
        return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))

    return load


LOWERINGS = {"executorch": executorch_lowering, "onnxruntime": onnxruntime_lowering}
RUNTIMES = {"executorch": executorch_runtime, "onnxruntime": onnxruntime_runtime}


# Steps. Each needs a fresh process.


def lower_step(case: Path, peer: str, source: Path) -> Record:
    """lower_* covers reading the .pt2 up to the written artifact. Peak RSS includes imports."""
    wall0, cpu0 = time.perf_counter(), cpu_s()
    lower = LOWERINGS[peer]()
    wall1, cpu1, imported_mb = time.perf_counter(), cpu_s(), memory_mb("VmRSS")
    artifact = case / ARTIFACTS[peer]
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
    """Run every call on one loaded model. `source` is the float twin, if there is one."""
    run = RUNTIMES[peer](1)(case / ARTIFACTS[peer])
    bar = json.loads((case / "case.json").read_text())
    record: Record = {"sqnr_db_per_call": [], "meets_bar": True}
    for i in range(len(list(case.glob("in*.npz")))):
        got, want = run(arrays(case / f"in{i}.npz")), arrays(case / f"want{i}.npz")
        db = sqnr_db(got, want)
        record["sqnr_db_per_call"].append(db)
        if "min_sqnr_db" in bar:
            record["meets_bar"] &= db >= bar["min_sqnr_db"]
        else:
            record["meets_bar"] &= all(
                np.allclose(g, w, bar["rtol"], bar["atol"]) for g, w in zip(got, want, strict=True)
            )
        if i == 0 and source != case:
            record["sqnr_db_against_float"] = sqnr_db(got, arrays(source / "want0.npz"))
    return {"sqnr_db": record["sqnr_db_per_call"][0], **record}


def time_step(case: Path, peer: str, threads: int, seconds: float = 3.0) -> Record:
    """rss_mb is the growth from just before the load to after the runs."""
    load, inputs = RUNTIMES[peer](threads), arrays(case / "in0.npz")
    before_mb, start = memory_mb("VmRSS"), time.perf_counter()
    run = load(case / ARTIFACTS[peer])
    loaded = time.perf_counter()
    runs: list[float] = []
    while len(runs) < 6 or sum(runs[1:]) < seconds:
        begin = time.perf_counter()
        run(inputs)
        runs.append(time.perf_counter() - begin)
    result = {
        "load_ms": (loaded - start) * 1e3,
        "first_ms": runs[0] * 1e3,
        "min_ms": min(runs[1:]) * 1e3,
        "median_ms": statistics.median(runs[1:]) * 1e3,
        "rss_mb": memory_mb("VmRSS") - before_mb,
    }
    return {key: round(value, 3) for key, value in result.items()}


# Driver


def in_subprocess(step: str, case: Path, peer: str, source: Path) -> Record:
    command: list[str | Path] = [sys.executable, __file__, step, case.resolve(), "--peer", peer]
    # ONNX Runtime leaves a copy of the model in the working folder when its shape inference fails.
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run([*command, "--source", source.resolve()], capture_output=True, text=True, cwd=scratch)
    if done.returncode:
        return {"error": f"{step} exited with {done.returncode}: {done.stderr[-2000:]}"}
    return json.loads(done.stdout.splitlines()[-1])


def write_float_twin(name: str, folder: Path) -> None:
    """The unquantized form of a zoo entry, for ONNX Runtime to quantize in its own way."""
    from dataclasses import replace

    from export_zoo import ZOO, write_case

    model = write_case(replace(ZOO[name], quantization=None), folder)
    for i, call in enumerate(model.calibration):
        np.savez(folder / f"calibration{i}.npz", *(t.numpy() for t in call))
    (folder / "case.json").write_text(json.dumps({"quantize": ZOO[name].quantization}))


def prepare(case: Path, peers: Sequence[str]) -> bool:
    report = case / "peers.json"
    records = json.loads(report.read_text()) if report.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        twin = case
        if "min_sqnr_db" in json.loads((case / "case.json").read_text()):
            twin = Path(scratch)
            write_float_twin(case.resolve().name, twin)
        for peer in peers:
            (case / ARTIFACTS[peer]).unlink(missing_ok=True)
            record = in_subprocess("lower", case, peer, twin if peer == "onnxruntime" else case)
            if "error" not in record:
                record |= in_subprocess("check", case, peer, twin)
            records[peer] = record
            report.write_text(json.dumps(records, indent=2) + "\n")
            print(case.name, peer, record.get("error") or f"{record['sqnr_db']} dB", flush=True)
    return all("error" not in records[peer] for peer in peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True, metavar="{prepare,time}")
    for name in ("prepare", "time", "lower", "check"):
        command = commands.add_parser(name)
        command.add_argument("case", type=Path, nargs="+" if name == "prepare" else None)
        command.add_argument("--peer", choices=ARTIFACTS, required=name != "prepare")
        if name == "time":
            command.add_argument("--threads", type=int, default=1)
        elif name != "prepare":
            command.add_argument("--source", type=Path, required=True)
    args = parser.parse_args()
    if args.command == "prepare":
        peers = [args.peer] if args.peer else list(ARTIFACTS)
        prepared = [prepare(case, peers) for case in args.case]
        sys.exit(0 if all(prepared) else 1)
    elif args.command == "time":
        print(json.dumps(time_step(args.case, args.peer, args.threads)))
    else:
        step = lower_step if args.command == "lower" else check_step
        print(json.dumps(step(args.case, args.peer, args.source)))


if __name__ == "__main__":
    main()
