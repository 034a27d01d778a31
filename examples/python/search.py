"""Finds the sentences closest in meaning to a query. It needs only NumPy, and a model that was made once with:

xnngraph-export sentence-transformers/all-MiniLM-L6-v2 -o minilm.xnng
"""

import argparse
from pathlib import Path

import numpy as np

import xnngraph

SENTENCES = [
    "The bakery opens at six and sells out of bread by nine.",
    "A cheetah can outrun any other animal on land.",
    "Remember to water the tomatoes while we are away.",
    "The central bank raised interest rates again.",
    "My laptop's battery barely lasts an hour now.",
    "The night train to Vienna leaves from platform four.",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("query")
    parser.add_argument("--sentences", type=Path, help="a text file with a sentence on each line")
    parser.add_argument("--model", type=Path, default=Path("minilm.xnng"))
    arguments = parser.parse_args()
    if not arguments.model.exists():
        parser.error(f"{arguments.model} is missing; --help says how to make it")

    lines = arguments.sentences.read_text("utf-8-sig").splitlines() if arguments.sentences else SENTENCES
    sentences = [line for line in lines if line.strip()]
    vectors = xnngraph.Embedder(arguments.model).embed([arguments.query, *sentences]).vectors
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    similarities = vectors[1:] @ vectors[0]
    for index in np.argsort(-similarities)[:3]:
        print(f"{similarities[index]:.3f}  {sentences[index]}")


if __name__ == "__main__":
    main()
