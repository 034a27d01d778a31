"""Measures the perplexity of lowered decoders on a text.

  perplexity.py TEXT MODEL... [--tokenizer REPO] [--tokens N] [--context N]

Each model takes token ids and cache positions, and keeps its KV cache as state. The text is cut into windows of
--context tokens. Each starts from an empty cache and is fed a token at a time, so a model that gives only the last
token's logits will do. Needs the xnngraph package and transformers.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

import xnngraph


def perplexity(session: xnngraph.Session, tokens: list[int], context: int) -> float:
    losses = []
    for start in range(0, len(tokens), context):
        window = tokens[start : start + context]
        session.reset()
        for position, token in enumerate(window[:-1]):
            logits = session.run(np.array([[token]]), np.array([position]))[0][0, -1].astype(np.float64)
            logits -= logits.max()
            losses.append(math.log(np.exp(logits).sum()) - logits[window[position + 1]])
    return math.exp(sum(losses) / len(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--start", default="", help="skips the text before these words")
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--context", type=int, default=512)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()

    text = " ".join(arguments.text.read_text(encoding="utf-8").split())
    if arguments.start not in text:
        parser.error(f"{arguments.text} does not hold {arguments.start!r}")
    tokenizer = AutoTokenizer.from_pretrained(arguments.tokenizer)
    tokens = tokenizer(text[text.index(arguments.start) :], truncation=True, max_length=arguments.tokens)["input_ids"]
    for model in arguments.models:
        result = perplexity(xnngraph.load(model, threads=arguments.threads), tokens, arguments.context)
        print(f"{model}: {result:.2f} on {len(tokens)} tokens", flush=True)


if __name__ == "__main__":
    main()
