"""Export language models as test cases: export_llm.py OUT_DIR [NAME ...]

Each case is a folder:
  model.pt2   torch.export.save of what transformers' static-cache export helper returns
  inN.npz     input_ids and cache_position of call N, positional
  wantN.npz   the last token's logits from the reloaded program in PyTorch eager
  case.json   title, expect, and either rtol and atol or min_sqnr_db

The calls share one loaded model and must run in order: call 0 is the prompt, the others are
greedy decode steps that read the KV cache. Needs torch, torchao and transformers.
"""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torchao import quantization as ao
from torchao.utils import unwrap_tensor_subclass
from transformers.integrations.executorch import convert_and_export_with_cache

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MAX_CONTEXT = 1024
DECODE_STEPS = 8
GROUP_SIZE = 32


@dataclass(frozen=True)
class Entry:
    title: str
    bar: Mapping[str, float]
    quantize: Callable[[nn.Module], object] | None = None  # Works in place.
    repo: str = SMOLLM2
    prompt: str = "Why is the sky blue? Answer in one sentence."
    config: Mapping[str, Any] = field(default_factory=dict)


def quantize_8da4w(model: nn.Module) -> None:
    """4-bit embedding and linear weights as plain tensors; int8 activations, per token."""
    groups = ao.PerGroup(GROUP_SIZE)
    embedding = ao.IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=groups)
    linear = ao.Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=groups)
    ao.quantize_(model, embedding, lambda module, _: isinstance(module, nn.Embedding))
    ao.quantize_(model, linear)
    unwrap_tensor_subclass(model)  # Otherwise each weight is saved as a pickled Python object.


def quantize_8da4w_legacy(model: nn.Module) -> None:
    """torchao's older module-swapping quantizer. The embedding stays float."""
    ao.Int8DynActInt4WeightQuantizer(groupsize=GROUP_SIZE).quantize(model)


ENTRIES = {
    "smollm2": Entry("SmolLM2-135M-Instruct, fp32, static KV cache", {"rtol": 1e-3, "atol": 1e-3}),
    "smollm2_8da4w": Entry(
        "SmolLM2-135M-Instruct, 8da4w and 4-bit embedding in groups of 32, static KV cache",
        {"min_sqnr_db": 14.0},  # Rounding the scales to bf16, as XNNPACK must, alone leaves 17 dB.
        quantize_8da4w,
    ),
    "smollm2_8da4w_legacy": Entry(
        "Two layers of SmolLM2, 8da4w from Int8DynActInt4WeightQuantizer (float zero points)",
        {"min_sqnr_db": 28.0},  # ExecuTorch's worst call: 31.4 dB.
        quantize_8da4w_legacy,
        config={"num_hidden_layers": 2},
    ),
}


def prompt_ids(entry: Entry) -> Tensor:
    tokenizer = hf.AutoTokenizer.from_pretrained(entry.repo)
    text = entry.prompt
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": text}]
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    return tokenizer(text, return_tensors="pt")["input_ids"]


def export(entry: Entry, ids: Tensor) -> ExportedProgram:
    model = hf.AutoModelForCausalLM.from_pretrained(entry.repo, dtype=torch.float32, **entry.config)
    model.generation_config = hf.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": MAX_CONTEXT},
    )
    # The helper has no option for this, and would compute logits for every token of the prompt.
    model.register_forward_pre_hook(lambda _, args, kwargs: (args, {**kwargs, "logits_to_keep": 1}), with_kwargs=True)
    if entry.quantize:
        entry.quantize(model)
    length = Dim("length", max=MAX_CONTEXT)
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    return convert_and_export_with_cache(model, ids, torch.arange(ids.shape[1]), shapes)


@torch.no_grad()
def record_calls(folder: Path, ids: Tensor) -> None:
    """Runs the saved archive, which also proves that it loads."""
    module = torch.export.load(folder / "model.pt2").module()
    positions = torch.arange(ids.shape[1])
    for call in range(1 + DECODE_STEPS):
        logits = module(input_ids=ids, cache_position=positions)
        np.savez(folder / f"in{call}.npz", ids.numpy(), positions.numpy())
        np.savez(folder / f"want{call}.npz", logits.numpy())
        ids, positions = logits[:, -1:].argmax(-1), positions[-1:] + 1


def write_case(folder: Path, entry: Entry) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    ids = prompt_ids(entry)
    torch.export.save(export(entry, ids), folder / "model.pt2")
    record_calls(folder, ids)
    case = {"title": entry.title, "expect": "match", **entry.bar}
    (folder / "case.json").write_text(json.dumps(case, indent=2) + "\n")


def main(entries: Mapping[str, Entry]) -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(entries):
        sys.exit(f"usage: {Path(sys.argv[0]).name} OUT_DIR [NAME ...]\nnames: {' '.join(entries)}")
    for name in sys.argv[2:] or entries:
        write_case(Path(sys.argv[1]) / name, entries[name])
        print(f"wrote {name}", flush=True)


if __name__ == "__main__":
    main(ENTRIES)
