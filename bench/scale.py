"""Lowers, quantizes and runs a model of the shape of Llama 3.2 1B, with random weights, beside llama.cpp.

  scale.py XNNGRAPH FOLDER [--threads N] [--compensate]

It fills contexts of 2,048 and 4,096 tokens. --compensate also times the calibrated quantizing, which takes many
minutes. Needs 10 GB in FOLDER, and llama-quantize and llama-bench in the folder LLAMA_CPP_BIN.
Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from peers_llm import Json, run_measured, write_gguf

CONTEXT, DECODED = 4096, 32
SHAPE = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "max_position_embeddings": CONTEXT,
    "tie_word_embeddings": True,
}


def add_bare_vocabulary(writer: Any, config: Json) -> None:
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config["vocab_size"])


def prepare(folder: Path) -> None:
    import torch
    import transformers
    from transformers.integrations.executorch import convert_and_export_with_cache

    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.LlamaConfig(**SHAPE), dtype=torch.bfloat16)
    write_gguf(folder / "bf16.gguf", SHAPE, model.state_dict(), "BF16", add_bare_vocabulary)
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config={"batch_size": 1, "max_cache_len": CONTEXT}
    )
    length = torch.export.Dim("length", max=CONTEXT)
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    program = convert_and_export_with_cache(model.eval(), torch.ones(1, 4, dtype=torch.int64), torch.arange(4), shapes)
    torch.export.save(program, folder / "model.pt2")


def convert(label: str, output: Path, *command: object) -> None:
    cost = run_measured(command)[2]
    print(
        f"| {label} | {cost['cpu_s']} CPU s | {cost['peak_rss_mb']} | {output.stat().st_size / 1e6:.0f} |", flush=True
    )


def show_run(label: str, prefill: float, decode: float, cost: Json) -> None:
    print(f"| {label} | {prefill:.0f} and {decode:.1f} tokens/s | {cost['peak_rss_mb']} | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--compensate", action="store_true")
    parser.add_argument("--prepare", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    folder, peer = args.folder, Path(os.environ["LLAMA_CPP_BIN"])
    folder.mkdir(parents=True, exist_ok=True)
    if args.prepare:
        return prepare(folder)
    if not (folder / "model.pt2").exists():  # In a child, since our peak memory would count as that of the others.
        subprocess.run([sys.executable, *sys.argv, "--prepare"], check=True)

    print("| Step | Time | Peak resident, MiB | File, MB |\n|---|---|---|---|")
    ours, theirs = folder / "model.xnng", folder / "q4_0.gguf"
    lower = [args.tool, "lower", folder / "model.pt2", "-o", ours, "--last-logits-only"]
    convert("xnngraph, lowering", ours, *lower)
    if args.compensate:
        convert("xnngraph, `8da4w`", ours, *lower, "--quantize", "8da4w")
    convert("xnngraph, `8da4w --round-only`", ours, *lower, "--quantize", "8da4w", "--round-only")
    convert("llama.cpp, Q4_0", theirs, peer / "llama-quantize", "--pure", folder / "bf16.gguf", theirs, "Q4_0")

    for context in (CONTEXT // 2, CONTEXT):
        prompt = context - DECODED
        options = ["--prefill", prompt, "--decode", DECODED, "--threads", args.threads, "--json"]
        printed, _, cost = run_measured([args.tool, "bench", ours, *options])
        rates = json.loads(printed)
        show_run(f"xnngraph, {context:,} tokens", rates["prefill_tok_s"], rates["decode_tok_s"], cost)
        bench = [peer / "llama-bench", "-m", theirs, "-t", args.threads, "-r", 1, "-fa", 1, "--no-warmup", "-o", "json"]
        runs = [
            run_measured([*bench, *phase])
            for phase in (["-p", prompt, "-n", 0], ["-p", 0, "-d", prompt, "-n", DECODED])
        ]
        prefill, decode = (json.loads(printed)[0]["avg_ts"] for printed, _, _ in runs)
        show_run(f"llama.cpp, {context:,} tokens", prefill, decode, runs[1][2])


if __name__ == "__main__":
    main()
