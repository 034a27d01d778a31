#!/usr/bin/env python3
"""Checks and times models that are read from ONNX.

  onnx_models.py XNNGRAPH hub FOLDER [--only NAME...]   published models, beside ONNX Runtime
  onnx_models.py XNNGRAPH twins CASE_DIR...             the zoo's ONNX exports, beside their .pt2

A case needs `peers.py prepare`. It times as compare.py does, and a ratio above 1 means that xnngraph on the
ONNX file is ahead. Run it on an idle machine.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from compare import output, race
from engines import Arrays, arrays, onnxruntime_runtime, sqnr_db
from huggingface_hub import hf_hub_download

RANDOM = np.random.default_rng(0)


def sentences() -> Arrays:
    ids = RANDOM.integers(1000, 20000, (2, 24))
    return [ids, (np.arange(24) < [[24], [15]]).astype(np.int64), np.zeros_like(ids)]


def piper_call() -> Arrays:
    """50 phonemes with pads between them, and both noises at zero."""
    ids = np.zeros((1, 101), np.int64)
    ids[0, 1::2] = RANDOM.integers(14, 60, 50)
    return [ids, np.array([101]), np.array([0, 1, 0], np.float32)]


def kokoro_call() -> Arrays:
    ids = np.pad(RANDOM.integers(43, 69, (1, 48)), ((0, 0), (1, 1)))
    return [ids, (RANDOM.standard_normal((1, 256)) * 0.1).astype(np.float32), np.ones(1, np.float32)]


@dataclass
class Published:
    repository: str
    file: str
    call: Callable[[], Arrays]
    # Where rounding is amplified without bound, so that ONNX Runtime does not match itself across its optimization
    # levels: the value before that, and the one after it, which both sides then take from ONNX Runtime.
    chaos: tuple[str, str] | None = None


GENERATOR = "/decoder/decoder/generator/"
MODELS = {
    "minilm": Published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", sentences),
    "minilm_quantized": Published("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", sentences),
    "piper": Published("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", piper_call),
    # It takes the angles of a spectrum, in which some bins hold only rounding errors.
    "kokoro": Published(
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        "onnx/model.onnx",
        kokoro_call,
        (f"{GENERATOR}m_source/l_sin_gen/Resize_1_output_0", f"{GENERATOR}Concat_3_output_0"),
    ),
}


def both_answers(tool: Path, model: Path, call: Arrays, scratch: Path) -> tuple[Arrays, Arrays]:
    np.savez(scratch / "call.npz", *call)
    (scratch / "answers").mkdir(exist_ok=True)
    output([tool, "run", model, scratch / "call.npz", "-o", scratch / "answers"])
    with np.load(scratch / "answers/call.npz") as ours:
        return list(ours.values()), onnxruntime_runtime(1)(model)(call)


def agreement(tool: Path, path: Path, call: Arrays, chaos: tuple[str, str] | None, scratch: Path) -> str:
    if chaos is None:
        return f"{sqnr_db(*both_answers(tool, path, call, scratch)):.0f} dB"
    model, cut = onnx.load(path), scratch / "cut.onnx"
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in chaos)
    onnx.save(model, cut)
    (*_, our_before, _), (*_, before, after) = both_answers(tool, cut, call, scratch)
    del model.graph.output[-2:]
    model.graph.node.remove(next(node for node in model.graph.node if chaos[1] in node.output))
    model.graph.input.append(onnx.helper.make_tensor_value_info(chaos[1], onnx.TensorProto.FLOAT, after.shape))
    onnx.save(model, cut)
    rest = sqnr_db(*both_answers(tool, cut, [*call, after], scratch))
    return f"{sqnr_db([our_before], [before]):.0f} dB before its spectrum, {rest:.0f} dB after"


def make_case(tool: Path, model: Path, call: Arrays, case: Path) -> Path:
    case.mkdir(exist_ok=True)
    output([tool, "lower", model, "-o", case / "model.xnng"])
    np.savez(case / "in0.npz", *call)
    return case


def print_race(args: argparse.Namespace, name: str, ours: Path, other: tuple[Path, str], remark: str) -> None:
    results = race({"xnngraph": (ours, "xnngraph"), "other": other}, args.threads, args.seconds)
    our_ms, other_ms = (figures["ms"] for figures in results.values())
    print(f"| {name} | {our_ms:.2f} | {other_ms:.2f} | {other_ms / our_ms:.2f} | {remark} |", flush=True)


def hub(args: argparse.Namespace, scratch: Path) -> None:
    print("| Model | xnngraph, ms | ONNX Runtime, ms | Ratio | SQNR against it |\n|---|---|---|---|---|")
    for name, model in MODELS.items():
        call = model.call()
        if args.only and name not in args.only:
            continue
        folder = args.folders[0] / model.repository.split("/")[1]
        path = Path(hf_hub_download(model.repository, model.file, local_dir=folder)).resolve()
        case = make_case(args.tool, path, call, scratch / name)
        (case / "onnxruntime.onnx").symlink_to(path)
        print_race(args, name, case, (case, "onnxruntime"), agreement(args.tool, path, call, model.chaos, scratch))


def twins(args: argparse.Namespace, scratch: Path) -> None:
    print("| Model | From ONNX, ms | From .pt2, ms | Ratio | SQNR against ONNX Runtime |\n|---|---|---|---|---|")
    for case in (case for case in args.folders if (case / "onnxruntime.onnx").exists()):
        call = arrays(case / "in0.npz")
        ours = make_case(args.tool, case / "onnxruntime.onnx", call, scratch / "onnx")
        twin = make_case(args.tool, case / "model.pt2", call, scratch / "pt2")
        print_race(
            args,
            case.name,
            ours,
            (twin, "xnngraph"),
            agreement(args.tool, case / "onnxruntime.onnx", call, None, scratch),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", type=Path)
    parser.add_argument("what", choices=("hub", "twins"))
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", choices=MODELS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (hub if args.what == "hub" else twins)(args, Path(scratch))


if __name__ == "__main__":
    main()
