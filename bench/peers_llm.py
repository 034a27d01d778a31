"""Build and time the language-model peers on SmolLM2-135M-Instruct.

  peers_llm.py prepare DIR [--peer PEER]
  peers_llm.py time DIR --peer PEER [--threads N] [--repeats N]

Every peer gets 4-bit weights in groups of 32, the embedding and the output layer included:
  executorch          ExecuTorch's own Llama definition, with its attention and cache operators
  llama.cpp           a GGUF file, all Q4_0
  genai               onnxruntime-genai's own builder, with int8 activations

`prepare` writes the models and peers.json.
ExecuTorch takes a quarter of an hour: --peer builds just one.
`time` prints one JSON line, the best of the repeats: a 128-token prompt, then 64 single tokens.
load_ms runs from opening the file to being ready for the first call. rss_mb is the peak of the
whole process for llama.cpp, and the peak above Python's imports for ExecuTorch.

llama-bench is taken from the folder LLAMA_CPP_BIN, or else from PATH. Build it from source
(GGML_NATIVE=ON): conda-forge's x86-64 packages hold no AVX code and are several times slower.
Needs Linux, torch, executorch, torchao, transformers and gguf. They are imported late, because
a child's peak RSS starts from its parent's.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from process import memory_mb

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = {
    "executorch": "tuned.pte",
    "llama.cpp": "q4_0.gguf",
    "genai": "genai/model.onnx.data",
}
MAX_CONTEXT = 1024
PROMPT_TOKENS = 128
DECODE_TOKENS = 64

# A layer's tensors: the name in transformers -> (in ExecuTorch, in GGUF).
LAYER_NAMES = {
    "input_layernorm": ("attention_norm", "attn_norm"),
    "self_attn.q_proj": ("attention.wq", "attn_q"),
    "self_attn.k_proj": ("attention.wk", "attn_k"),
    "self_attn.v_proj": ("attention.wv", "attn_v"),
    "self_attn.o_proj": ("attention.wo", "attn_output"),
    "post_attention_layernorm": ("ffn_norm", "ffn_norm"),
    "mlp.gate_proj": ("feed_forward.w1", "ffn_gate"),
    "mlp.down_proj": ("feed_forward.w2", "ffn_down"),
    "mlp.up_proj": ("feed_forward.w3", "ffn_up"),
}

Json = dict[str, Any]


def run_measured(command: Sequence[object]) -> tuple[str, str, Json]:
    """Runs a command to its end. Returns its stdout, its stderr and what it cost."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        cost = {
            "wall_s": round(time.perf_counter() - start, 1),
            "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
            "peak_rss_mb": round(usage.ru_maxrss / 1024),
        }
        out.seek(0)
        err.seek(0)
        stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
    if child.returncode:
        sys.exit(f"{stderr[-4000:]}\n{command} failed with status {child.returncode}")
    return stdout, stderr, cost


# Building


def hub_file(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(REPO, name))


def hub_folder() -> Path:
    return [hub_file(name) for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")][
        0
    ].parent


def checkpoint() -> tuple[Json, dict[str, Any]]:
    from safetensors.torch import load_file

    return json.loads(hub_file("config.json").read_text()), load_file(hub_file("model.safetensors"))


def build_tuned(output: Path) -> None:
    """The wheel has no params file for SmolLM2 and its converter needs torchtune: both are here."""
    import torch
    from executorch.examples.models.llama.export_llama_lib import export_llama
    from executorch.extension.llm.export.config.llm_config import LlmConfig, ModelType

    config, weights = checkpoint()
    renamed = {
        "tok_embeddings.weight": weights["model.embed_tokens.weight"],
        "output.weight": weights["model.embed_tokens.weight"],
        "norm.weight": weights["model.norm.weight"],
    }
    for layer in range(config["num_hidden_layers"]):
        for old, (new, _) in LAYER_NAMES.items():
            renamed[f"layers.{layer}.{new}.weight"] = weights[f"model.layers.{layer}.{old}.weight"]
    params = {
        "dim": config["hidden_size"],
        "hidden_dim": config["intermediate_size"],
        "n_layers": config["num_hidden_layers"],
        "n_heads": config["num_attention_heads"],
        "n_kv_heads": config["num_key_value_heads"],
        "norm_eps": config["rms_norm_eps"],
        "rope_theta": config["rope_theta"],
        "vocab_size": config["vocab_size"],
        "use_hf_rope": True,
    }
    # Not beside the output: "int8" or "8da4w" in the checkpoint's path changes how it is read.
    with tempfile.TemporaryDirectory() as scratch:
        llm = LlmConfig()
        llm.base.model_class = ModelType.smollm2
        llm.base.checkpoint, llm.base.params = f"{scratch}/weights.pth", f"{scratch}/params.json"
        llm.model.use_kv_cache = llm.model.use_sdpa_with_kv_cache = True
        llm.quantization.qmode, llm.quantization.group_size = "8da4w", 32
        llm.quantization.embedding_quantize = "4,32"
        llm.backend.xnnpack.enabled = llm.backend.xnnpack.extended_ops = True
        llm.export.max_seq_length = llm.export.max_context_length = MAX_CONTEXT
        llm.export.output_name = str(output)
        torch.save(renamed, llm.base.checkpoint)
        Path(llm.base.params).write_text(json.dumps(params))
        export_llama(llm)


def add_tokenizer(writer: Any, config: Json) -> None:
    import gguf

    tokenizer = json.loads(hub_file("tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([kinds.CONTROL if i in special else kinds.NORMAL for i in range(len(vocabulary))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def build_gguf(output: Path) -> None:
    write_gguf(output, *checkpoint(), "Q4_0", add_tokenizer)


def write_gguf(
    output: Path, config: Json, weights: Json, form: str, describe_vocabulary: Callable[[Any, Json], None]
) -> None:
    import gguf

    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(output, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{form}"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)

    describe_vocabulary(writer, config)

    def add(name: str, tensor: Any) -> None:
        kind = gguf.GGMLQuantizationType[form if tensor.ndim == 2 else "F32"]
        data = gguf.quants.quantize(tensor.float().numpy(), kind)
        writer.add_tensor(f"{name}.weight", data, raw_dtype=kind)

    # llama.cpp rotates neighbouring channels of a head; transformers rotates its two halves.
    paired = [i // 2 + i % 2 * head_size // 2 for i in range(head_size)]
    add("token_embd", weights["model.embed_tokens.weight"])  # Also serves as the output layer.
    add("output_norm", weights["model.norm.weight"])
    for layer in range(config["num_hidden_layers"]):
        for old, (_, new) in LAYER_NAMES.items():
            tensor = weights[f"model.layers.{layer}.{old}.weight"]
            if new in ("attn_q", "attn_k"):
                tensor = tensor.unflatten(0, (-1, head_size))[:, paired].flatten(0, 1)
            add(f"blk.{layer}.{new}", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def build_genai(output: Path) -> None:
    options = [
        "int4_accuracy_level=4",
        "int4_block_size=32",
        "int4_op_types_to_quantize=MatMul/Gather",
        "hf_token=false",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", hub_folder(), "-c", scratch]
        run_measured([*builder, "-o", output.parent, "-p", "int4", "-e", "cpu", "--extra_options", *options])


def delegation(pte: Path) -> Json:
    """Counts the XNNPACK partitions, and the kernel calls left outside them."""
    from executorch.exir._serialize._program import deserialize_pte_binary
    from executorch.exir.schema import KernelCall

    plans = deserialize_pte_binary(pte.read_bytes()).program.execution_plan
    plan = next(plan for plan in plans if plan.name == "forward")
    steps = [instruction.instr_args for instruction in plan.chains[0].instructions]
    calls = Counter(plan.operators[s.op_index].name for s in steps if isinstance(s, KernelCall))
    return {
        "partitions": len(plan.delegates),
        "undelegated_calls": calls.total(),
        "undelegated": dict(calls.most_common()),
        "planned_memory_mb": round(sum(plan.non_const_buffer_sizes) / 2**20, 1),
    }


def prepare(folder: Path, peers: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, __file__, "build", folder, "--peer"]
    costs = {peer: run_measured([*command, peer])[2] for peer in peers}
    path = folder / "peers.json"
    records = json.loads(path.read_text()) if path.exists() else {}
    for peer, cost in costs.items():
        model = folder / FILES[peer]
        records[peer] = {"file": model.name, "file_bytes": model.stat().st_size, **cost}
        if model.suffix == ".pte":
            records[peer] |= delegation(model)
    path.write_text(json.dumps(records, indent=2) + "\n")


# Timing


def executorch_runtime(threads: int) -> Any:
    """The runtime with every kernel registered. The order of these imports matters."""
    import torch
    from executorch.extension.pybindings import portable_lib

    # isort: split
    import executorch.extension.llm.custom_ops.custom_ops  # noqa: F401
    import executorch.kernels.quantized  # noqa: F401

    torch.set_num_threads(threads)  # The wheel's attention kernel uses PyTorch's BLAS.
    portable_lib._unsafe_reset_threadpool(threads)  # Before loading: delegates keep the pool.
    if portable_lib._threadpool_get_thread_count() != threads:
        sys.exit(f"ExecuTorch did not accept {threads} threads")
    return portable_lib


def time_executorch(pte: Path, threads: int, repeats: int) -> Json:
    import torch

    runtime = executorch_runtime(threads)
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(100, 40000, (1, PROMPT_TOKENS + DECODE_TOKENS), generator=generator)

    def inputs(start: int, count: int) -> list[Any]:
        positions = torch.tensor([start])  # This model takes only the first.
        return [tokens[0, start : start + count].clone()[None], positions]

    prompt = inputs(0, PROMPT_TOKENS)
    steps = [inputs(PROMPT_TOKENS + i, 1) for i in range(DECODE_TOKENS)]
    baseline = memory_mb("VmRSS")

    def once() -> tuple[float, float, float, float]:
        start = time.perf_counter()
        program = runtime._load_program(str(pte))
        forward = program.load_method("forward")
        loaded = time.perf_counter()
        forward(prompt)  # Warms up, as llama-bench does.
        warm = time.perf_counter()
        forward(prompt)
        prefilled = time.perf_counter()
        for step in steps:
            forward(step)
        decoded = time.perf_counter()
        return loaded - start, prefilled - warm, decoded - prefilled, memory_mb("VmHWM")

    load, prefill, decode, peak = map(min, zip(*(once() for _ in range(repeats)), strict=True))
    return {
        "load_ms": load * 1000,
        "prefill_tok_s": PROMPT_TOKENS / prefill,
        "decode_tok_s": DECODE_TOKENS / decode,
        "rss_mb": peak - baseline,
    }


def time_llama_cpp(model: Path, threads: int, repeats: int) -> Json:
    bench = shutil.which("llama-bench", path=os.environ.get("LLAMA_CPP_BIN"))
    if bench is None:
        sys.exit("llama-bench not found: set LLAMA_CPP_BIN to its folder, or put it on PATH")

    def run(options: str) -> tuple[float, str, Json]:
        command = [bench, "-m", model, "-t", threads, "-ngl", 0, "-o", "json", *options.split()]
        stdout, stderr, cost = run_measured(command)
        return max(rate for test in json.loads(stdout) for rate in test["samples_ts"]), stderr, cost

    def load_ms() -> float:
        """llama.cpp stops this clock after the first evaluation, so that token is taken off."""
        rate, log, _ = run("-p 1 -n 0 -r 1 --no-warmup -v")
        if "REPACK" not in log:
            print("warning: this llama.cpp build does not repack weights", file=sys.stderr)
        return float(re.findall(r"load time = *([\d.]+)", log)[-1]) - 1000 / rate

    # Flash attention is tried both ways, and each phase keeps its better figure.
    prefill, _, _ = run(f"-p {PROMPT_TOKENS} -n 0 -r {repeats} -fa 0,1")
    decode, _, cost = run(f"-p 0 -d {PROMPT_TOKENS} -n {DECODE_TOKENS} -r {repeats} -fa 0,1")
    return {
        "load_ms": min(load_ms() for _ in range(repeats)),
        "prefill_tok_s": prefill,
        "decode_tok_s": decode,
        "rss_mb": cost["peak_rss_mb"],
    }


def time_genai(data: Path, threads: int, repeats: int) -> Json:
    import onnxruntime_genai as genai

    config = genai.Config(str(data.parent))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    baseline, start = memory_mb("VmRSS"), time.perf_counter()
    model = genai.Model(config)
    load = time.perf_counter() - start

    def once() -> tuple[float, float]:
        parameters = genai.GeneratorParams(model)
        parameters.set_search_options(max_length=MAX_CONTEXT)
        generator = genai.Generator(model, parameters)
        start = time.perf_counter()
        generator.append_tokens(list(range(100, 100 + PROMPT_TOKENS)))
        prefilled = time.perf_counter()
        for token in range(300, 300 + DECODE_TOKENS):
            generator.append_tokens([token])
        return prefilled - start, time.perf_counter() - prefilled

    prefill, decode = map(min, zip(*(once() for _ in range(repeats)), strict=True))
    return {
        "load_ms": load * 1000,
        "prefill_tok_s": PROMPT_TOKENS / prefill,
        "decode_tok_s": DECODE_TOKENS / decode,
        "rss_mb": memory_mb("VmHWM") - baseline,
    }


BUILDERS = {"executorch": build_tuned, "llama.cpp": build_gguf, "genai": build_genai}
TIMERS = {"executorch": time_executorch, "llama.cpp": time_llama_cpp, "genai": time_genai}


def time_peer(folder: Path, peer: str, threads: int, repeats: int) -> Json:
    model = folder / FILES[peer]
    if not model.exists():
        sys.exit(f"{model} is missing: run `prepare` first")
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(threads)
    return TIMERS[peer](model, threads, repeats)


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["prepare", "time", "build"], metavar="prepare|time")
    parser.add_argument("dir", type=Path)
    parser.add_argument("--peer", choices=FILES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if args.command == "prepare":
        prepare(args.dir, [args.peer] if args.peer else list(FILES))
    elif args.peer is None:
        parser.error("--peer is required")
    elif args.command == "build":  # What `prepare` runs and measures, one process per peer.
        BUILDERS[args.peer](args.dir / FILES[args.peer])
    else:
        result = time_peer(args.dir, args.peer, args.threads, args.repeats)
        print(json.dumps({key: round(value, 1) for key, value in result.items()}))


if __name__ == "__main__":
    main()
