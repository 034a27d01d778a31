"""Runs a prepared case on one engine, for compare.py: engines.py CASE_DIR ENGINE THREADS

It prints one line of JSON after the first call. For each line of input, a number of seconds, it then calls the model
for that long, and prints another. Linux only. Imports are inside the functions, so that each engine pays for its own.
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from process import memory_mb, touch_free_memory

Arrays = Sequence[np.ndarray]
Run = Callable[[Arrays], Arrays]
Load = Callable[[Path], Run]


def arrays(path: Path) -> list[np.ndarray]:
    with np.load(path) as npz:
        return [npz[f"arr_{i}"] for i in range(len(npz.files))]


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


def xnngraph_runtime(threads: int) -> Load:
    import xnngraph

    def load(artifact: Path) -> Run:
        session = xnngraph.load(artifact, threads=threads)
        return lambda inputs: session.run(*inputs)

    return load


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


def openvino_runtime(threads: int) -> Load:
    import openvino

    # Where the CPU has bfloat16, its default computes in that.
    options = {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": 1, "INFERENCE_PRECISION_HINT": "f32"}

    def load(artifact: Path) -> Run:
        request = openvino.Core().compile_model(artifact, "CPU", options).create_infer_request()
        return lambda inputs: request.infer(list(inputs), share_inputs=True, share_outputs=True).to_tuple()

    return load


def mnn_runtime(threads: int) -> Load:
    from MNN import expr, nn

    def load(artifact: Path) -> Run:
        manager = nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": threads},))
        module = nn.load_module_from_file(
            str(artifact), [], [], runtime_manager=manager, shape_mutable=False, rearrange=True
        )

        def run(inputs: Arrays) -> Arrays:
            outputs = module.forward([expr.const(x, x.shape, expr.NCHW, expr.float) for x in inputs])
            return [expr.convert(y, expr.NCHW).read().copy() for y in outputs]

        return run

    return load


@dataclass(frozen=True)
class Engine:
    artifact: str
    start: Callable[[int], Load]


ENGINES = {
    "xnngraph": Engine("model.xnng", xnngraph_runtime),
    "executorch": Engine("executorch.pte", executorch_runtime),
    "onnxruntime": Engine("onnxruntime.onnx", onnxruntime_runtime),
    "openvino": Engine("onnxruntime.onnx", openvino_runtime),
    "mnn": Engine("mnn.mnn", mnn_runtime),
}


def serve(case: Path, engine: Engine, threads: int) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Some engines print.
    load, inputs = engine.start(threads), arrays(case / "in0.npz")
    for file in case.glob(engine.artifact + "*"):
        file.read_bytes()  # So that none waits for the disk.
    ctypes.CDLL(None).malloc_trim(0)  # Or it reuses pages that its imports freed, and they go uncounted.
    touch_free_memory(case / ENGINES["xnngraph"].artifact)
    before_mb, start = memory_mb("VmRSS"), time.perf_counter()
    run = load(case / engine.artifact)
    outputs = run(inputs)
    figures = {"answer_ms": 1000 * (time.perf_counter() - start)}
    if (case / "float0.npz").exists():
        figures["sqnr_db"] = sqnr_db(outputs, arrays(case / "float0.npz"))
    print(json.dumps(figures), file=replies)
    for line in sys.stdin:
        times: list[float] = []
        while sum(times) <= float(line):
            start = time.perf_counter()
            run(inputs)
            times.append(time.perf_counter() - start)
        print(json.dumps({"ms": 1000 * min(times), "rss_mb": memory_mb("VmRSS") - before_mb}), file=replies)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    serve(Path(sys.argv[1]), ENGINES[sys.argv[2]], int(sys.argv[3]))
