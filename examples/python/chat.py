"""Chats with SmolLM2, and streams its answers. Only the first run, which exports it, needs PyTorch."""

import argparse
import sys
from pathlib import Path

import xnngraph
from xnngraph.export import export

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", help="without one, each line of the input is a question")
    parser.add_argument("--model", type=Path, default=Path("smol.xnng"), help="where the exported model is kept")
    arguments = parser.parse_args()

    if not arguments.model.exists():
        print(export(REPOSITORY, arguments.model, quantize="dynamic-int8", report=print))
    generator = xnngraph.Generator(arguments.model)
    for question in [arguments.question] if arguments.question else sys.stdin:
        for piece in generator.chat(question.strip(), max_tokens=256):
            print(piece, end="", flush=True)
        print()


if __name__ == "__main__":
    main()
