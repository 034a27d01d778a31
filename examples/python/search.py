"""Finds the sentences closest in meaning to a query, with MiniLM. The first run downloads, exports and lowers it."""

import argparse
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

import xnngraph

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
MOST_TOKENS = 256
BATCH = 32
SENTENCES = [
    "The bakery opens at six and sells out of bread by nine.",
    "A cheetah can outrun any other animal on land.",
    "Remember to water the tomatoes while we are away.",
    "The central bank raised interest rates again.",
    "My laptop's battery barely lasts an hour now.",
    "The night train to Vienna leaves from platform four.",
]


class Embedder(torch.nn.Module):
    """The mean of a sentence's token vectors, scaled to length 1."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(REPOSITORY, dtype=torch.float32)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        tokens = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return torch.nn.functional.normalize((tokens * attention_mask.unsqueeze(-1)).sum(dim=1), dim=1)


def prepare(model: Path) -> None:
    example = (torch.ones(2, 8, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64))
    axes = {0: torch.export.Dim("batch", max=BATCH), 1: torch.export.Dim("length", max=MOST_TOKENS)}
    program = torch.export.export(Embedder().eval(), example, dynamic_shapes=(axes, axes))
    print(xnngraph.lower(program, model))


def embed(model: Path, sentences: list[str]) -> NDArray[np.float32]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    session = xnngraph.load(model)
    vectors = []
    for start in range(0, len(sentences), BATCH):
        batch = sentences[start : start + BATCH]
        tokens = tokenizer(batch, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="np")
        vectors += session.run(tokens["input_ids"], tokens["attention_mask"])
    return np.concatenate(vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("--sentences", type=Path, help="a text file with a sentence on each line")
    parser.add_argument("--model", type=Path, default=Path("minilm.xnng"), help="where the lowered model is kept")
    arguments = parser.parse_args()

    if not arguments.model.exists():
        prepare(arguments.model)
    lines = arguments.sentences.read_text().splitlines() if arguments.sentences else SENTENCES
    sentences = [line for line in lines if line.strip()]
    vectors = embed(arguments.model, [arguments.query, *sentences])
    similarities = vectors[1:] @ vectors[0]
    for index in np.argsort(-similarities)[:3]:
        print(f"{similarities[index]:.3f}  {sentences[index]}")


if __name__ == "__main__":
    main()
