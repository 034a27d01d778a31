"""Chats with SmolLM2, and streams its answers. The first run downloads, exports and lowers it."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers.integrations.executorch import convert_and_export_with_cache

import xnngraph

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 1024
LONGEST_ANSWER = 256


def prepare(model: Path) -> None:
    network = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    network.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config={"batch_size": 1, "max_cache_len": CONTEXT}
    )
    length = torch.export.Dim("length", max=CONTEXT)
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    program = convert_and_export_with_cache(network, torch.ones(1, 8, dtype=torch.int64), torch.arange(8), shapes)
    print(xnngraph.lower(program, model, quantize="dynamic-int8", last_logits_only=True))


def generate(session: xnngraph.Session, prompt: list[int], stop: int) -> Iterator[int]:
    """Takes the prompt in one call, then yields the likeliest next token until `stop`."""
    session.reset()
    tokens, position = prompt, 0
    for _ in range(LONGEST_ANSWER):
        (logits,) = session.run(np.array([tokens]), np.arange(position, position + len(tokens)))
        position += len(tokens)
        tokens = [int(logits[0, -1].argmax())]
        if tokens == [stop]:
            return
        yield tokens[0]


class Chat:
    def __init__(self, model: Path) -> None:
        self.session = xnngraph.load(model)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
        self.messages: list[dict[str, str]] = []

    def prompt(self) -> list[int]:
        text = self.tokenizer.apply_chat_template(self.messages, add_generation_prompt=True, tokenize=False)
        return self.tokenizer(text)["input_ids"]

    def answer(self, question: str) -> None:
        self.messages.append({"role": "user", "content": question})
        while len(prompt := self.prompt()) > CONTEXT - LONGEST_ANSWER:
            del self.messages[:2]  # The oldest question and its answer.
            if not self.messages:
                print("That question is too long.")
                return

        streamer = transformers.TextStreamer(self.tokenizer)
        tokens = []
        for token in generate(self.session, prompt, self.tokenizer.eos_token_id):
            streamer.put(torch.tensor([token]))
            tokens.append(token)
        streamer.end()
        self.messages.append({"role": "assistant", "content": self.tokenizer.decode(tokens)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", help="without one, questions are read until the end of input")
    parser.add_argument("--model", type=Path, default=Path("smollm2.xnng"), help="where the lowered model is kept")
    arguments = parser.parse_args()

    if not arguments.model.exists():
        prepare(arguments.model)
    chat = Chat(arguments.model)
    if arguments.question:
        chat.answer(arguments.question)
        return
    try:
        while True:
            chat.answer(input("> "))
    except (EOFError, KeyboardInterrupt):
        print()


if __name__ == "__main__":
    main()
