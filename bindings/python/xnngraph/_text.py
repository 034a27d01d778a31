import enum
import json
import pathlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from . import _native
from ._convert import Path, check_option_names, thread_count
from ._runtime import Model

if TYPE_CHECKING:
    from typing_extensions import Unpack

Messages: TypeAlias = Sequence[Mapping[str, Any]] | Mapping[str, Any]


class Tokenizer:
    """Gives the ids that the `tokenizers` library does. `source` is a Model, or the path of a tokenizer.json."""

    def __init__(self, source: Model | Path) -> None:
        text = source.blob("tokenizer.json") if isinstance(source, Model) else pathlib.Path(source).read_bytes()
        self._native = _native.Tokenizer(text)

    def encode(self, text: str) -> list[int]:
        return self._native.encode(text.encode())

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = False) -> str:
        return self._native.decode(list(map(int, ids)), skip_special_tokens)


class GenerateOptions(TypedDict, total=False):
    """What is left out follows the model's generation config."""

    max_tokens: int | None
    temperature: float | None
    """0 takes the likeliest token."""
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Iterable[str]
    """Texts that end the answer, and are no part of it."""
    json_schema: str | Mapping[str, Any] | None
    no_speculation: bool


@dataclass(frozen=True)
class Answer:
    text: str
    tokens: list[int]
    prompt_tokens: int
    reused_tokens: int
    """Of the prompt's, those that the cache held."""
    dropped_messages: int
    stop: str
    """One of "end", "stop_string", "max_tokens", "context_full" and "cancelled"."""
    prefill_tok_s: float
    decode_tok_s: float

    def __str__(self) -> str:
        return self.text


class _Prompt(enum.IntEnum):
    """As xnng_prompt."""

    USER = 0
    TURN = 1
    MESSAGES = 2
    RAW = 3


class Stream(Iterator[str]):
    """An answer as it is generated, in pieces of text. It ends early if the generator is given another prompt."""

    def __init__(self, native: _native.Generator, turn: threading.Lock) -> None:
        self._native, self._turn = native, turn
        self._final: Answer | None = None

    def __next__(self) -> str:
        with self._turn:
            if self._final is None and (piece := self._native.next()):
                return piece
            self._close()
        raise StopIteration

    def result(self) -> Answer:
        """Generates what is left, and returns the whole."""
        for _ in self:
            pass
        assert self._final is not None
        return self._final

    def _close(self) -> None:
        if self._final is None:
            self._native.cancel()
            while self._native.next():
                pass
            self._final = Answer(*self._native.answer())


class Generator:
    """A language model with its cache and a conversation. A prompt costs only the tokens that the cache lacks.

    Args:
        model: A Model, or the path of a file from xnngraph-export.
    """

    def __init__(self, model: Model | Path, *, threads: int | None = None) -> None:
        self.model: Model = model if isinstance(model, Model) else Model(model)
        self._native = _native.Generator(self.model._native, thread_count(threads))
        self._turn = threading.Lock()
        self._stream: Stream | None = None

    def generate(self, prompt: str | Messages, *, raw: bool = False, **options: "Unpack[GenerateOptions]") -> Stream:
        """Starts a new conversation, from a user's message or a list of messages.

        With `raw`, or without a chat template, the model continues the text. Only `raw` text has control tokens.
        """
        if isinstance(prompt, str):
            return self._start(_Prompt.RAW if raw else _Prompt.USER, prompt, options)
        if raw:
            raise TypeError("a raw prompt must be a string")
        return self._start(_Prompt.MESSAGES, json.dumps(prompt), options)

    def chat(self, message: str, **options: "Unpack[GenerateOptions]") -> Stream:
        """Answers the conversation's next message, and drops its oldest turns if the context is too full."""
        return self._start(_Prompt.TURN, message, options)

    def cancel(self) -> None:
        """From any thread: ends the answer in progress."""
        self._native.cancel()

    @property
    def messages(self) -> list[dict[str, Any]]:
        """A copy of the conversation. Assign a list to replace it, or a dict with "messages" and "tools"."""
        with self._turn:
            return json.loads(self._native.conversation())["messages"]

    @messages.setter
    def messages(self, messages: Messages) -> None:
        with self._turn:
            self._native.set_conversation(json.dumps(messages).encode())

    def save(self) -> bytes:
        """The conversation with its cache. Only the same model file can restore it."""
        with self._turn:
            return self._native.save()

    def restore(self, saved: bytes) -> None:
        with self._turn:
            self._native.restore(saved)

    def _start(self, kind: _Prompt, prompt: str, options: GenerateOptions) -> Stream:
        check_option_names(options, GenerateOptions)
        stop, schema = options.get("stop", ()), options.get("json_schema")
        stops = [stop] if isinstance(stop, str) else list(stop)
        schema_text = schema if schema is None or isinstance(schema, str) else json.dumps(schema)
        if any("\0" in text for text in [*stops, schema_text or ""]):
            raise ValueError("a stop string or a schema cannot hold a null character")
        with self._turn:
            if self._stream is not None:
                self._stream._close()
            self._native.start(
                kind, prompt.encode(), dict(options), stops, schema_text, bool(options.get("no_speculation"))
            )
            self._stream = Stream(self._native, self._turn)
            return self._stream
