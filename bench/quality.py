"""Measures lowered decoders' perplexity on a text, and their KL divergence from the float model in PyTorch.

  quality.py TEXT MODEL... [--source REPO] [--tokens N] [--context N]

Each model takes token ids and cache positions, and keeps its KV cache as state. The text is cut into windows of
--context tokens. Each starts from an empty cache and is fed a token at a time, so a model that gives only the last
token's logits will do. Needs the xnngraph package, torch and transformers.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

import xnngraph


def predictions(session: xnngraph.Session, window: Tensor) -> Tensor:
    session.reset()
    rows = [session.run(token.view(1, 1), torch.tensor([position]))[0][0, -1] for position, token in enumerate(window)]
    return torch.stack([torch.from_numpy(row) for row in rows]).log_softmax(-1)


def perplexity(predicted: Tensor, windows: Tensor) -> float:
    return float((-predicted[:, :-1].gather(2, windows[:, 1:, None])).mean().exp())


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--source", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--start", default="", help="skips the text before these words")
    parser.add_argument("--tokens", type=int, default=2048)
    parser.add_argument("--context", type=int, default=512)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()

    text = " ".join(arguments.text.read_text(encoding="utf-8").split())
    if arguments.start not in text:
        parser.error(f"{arguments.text} does not hold {arguments.start!r}")
    tokenizer = AutoTokenizer.from_pretrained(arguments.source)
    tokens = tokenizer(text[text.index(arguments.start) :], truncation=True, max_length=arguments.tokens)["input_ids"]
    windows = torch.tensor(tokens).unfold(0, arguments.context, arguments.context)
    wanted = AutoModelForCausalLM.from_pretrained(arguments.source, dtype=torch.float32)(windows).logits.log_softmax(-1)
    print(f"| float | | {perplexity(wanted, windows):.2f} | 0 |")
    for model in arguments.models:
        session = xnngraph.load(model, threads=arguments.threads)
        got = torch.stack([predictions(session, window) for window in windows])
        divergence = (wanted.exp() * (wanted - got)).sum(-1).mean()
        print(
            f"| {model} | {model.stat().st_size / 1e6:.1f} MB | {perplexity(got, windows):.2f} | {divergence:.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
