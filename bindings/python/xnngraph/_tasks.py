"""Speech, embeddings and image labels. Each class takes a Model, or the path of a file from xnngraph-export."""

import contextlib
import operator
import pathlib
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._convert import Path, thread_count
from ._runtime import Model


class _Task:
    def __init__(self, model: Model | Path) -> None:
        self.model: Model = model if isinstance(model, Model) else Model(model)
        self._lock, self._is_busy = threading.RLock(), False

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._is_busy:
                raise RuntimeError("from its callback, a task can only be cancelled")
            self._is_busy = True
            try:
                yield
            finally:
                self._is_busy = False


def _file_contents(source: object) -> NDArray[np.uint8] | None:
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        source = pathlib.Path(source).read_bytes()
    return np.frombuffer(source, np.uint8) if isinstance(source, bytes | bytearray) else None


class Segment(NamedTuple):
    start: float
    """In seconds."""
    end: float
    text: str


@dataclass(frozen=True)
class Transcript:
    text: str
    segments: list[Segment]
    language: str
    """Empty if the model has no choice."""
    audio_s: float
    compute_s: float

    def __str__(self) -> str:
        return self.text


class Transcriber(_Task):
    def __init__(self, model: Model | Path, *, threads: int | None = None) -> None:
        super().__init__(model)
        self._native = _native.Transcriber(self.model._native, thread_count(threads))

    def transcribe(
        self,
        audio: Path | bytes | ArrayLike,
        rate: int | None = None,
        *,
        language: str | None = None,
        translate: bool = False,
        timestamps: bool = False,
        on_segment: Callable[[Segment], object] = lambda segment: None,
    ) -> Transcript:
        """
        Args:
            audio: A WAV, FLAC or MP3 file, or its contents; or, with `rate`, an array [frames] or [frames, channels] of
                floats from -1 to 1, or of int16.
            language: A code such as "de". By default it is detected.
            translate: Into English.
            timestamps: Cuts even 30 seconds or less into segments, which may change the words a little.
        """
        sound, channels = _file_contents(audio), 0
        if (sound is None) == (rate is None):
            raise TypeError("samples need a rate, and a file has its own")
        if sound is None:
            samples = _as_samples(np.asarray(audio))
            sound, channels = samples.reshape(-1).view(np.uint8), samples.shape[1]
        options = language or "", bool(translate), bool(timestamps), lambda fields: on_segment(Segment(*fields))
        with self._turn():
            made = self._native.run(sound, operator.index(rate or 0), channels, *options)
        return Transcript(made[0], [Segment(*fields) for fields in made[1]], *made[2:])

    def cancel(self) -> None:
        """From any thread: the transcription in progress raises an Error with the code CANCELLED."""
        self._native.cancel()


def _as_samples(array: NDArray[Any]) -> NDArray[np.float32]:
    if array.dtype.kind != "f" and array.dtype != np.int16:
        raise TypeError(f"samples must be floats or int16, not {array.dtype}")
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise ValueError(f"samples must be [frames] or [frames, channels], not {list(array.shape)}")
    scaled = array / np.float32(32768) if array.dtype == np.int16 else array
    return np.ascontiguousarray(scaled if array.ndim == 2 else scaled[:, None], np.float32)


class Embeddings(NamedTuple):
    vectors: NDArray[np.float32]
    """[texts, dimensions]"""
    truncated: NDArray[np.bool_]
    """For each text, whether its end was left out because it is longer than the model reads."""


class Embedder(_Task):
    def __init__(self, model: Model | Path, *, threads: int | None = None) -> None:
        super().__init__(model)
        self._native = _native.Embedder(self.model._native, thread_count(threads))

    def embed(self, texts: str | Iterable[str]) -> Embeddings:
        """Many texts in one call are faster than one by one."""
        encoded = [str.encode(text) for text in ([texts] if isinstance(texts, str) else texts)]
        with self._turn():
            values, dimensions, truncated = self._native.run(encoded)
        return Embeddings(np.frombuffer(values, np.float32).reshape(-1, dimensions), np.frombuffer(truncated, np.bool_))


class Label(NamedTuple):
    label: str
    score: float
    class_index: int


class Classifier(_Task):
    def __init__(self, model: Model | Path, *, threads: int | None = None) -> None:
        super().__init__(model)
        self._native = _native.Classifier(self.model._native, thread_count(threads))

    def classify(self, image: Path | bytes | ArrayLike, top: int = 5) -> list[Label]:
        """Takes a JPEG or PNG file, or its contents; or uint8 [height, width], or the same with 1 to 4 channels."""
        if top < 1:
            raise ValueError(f"top must be at least 1, not {top}")
        file = _file_contents(image)
        with self._turn():
            rows = (
                self._native.run_pixels(*_as_pixels(image), top) if file is None else self._native.run_file(file, top)
            )
        return [Label(*fields) for fields in rows]


def _as_pixels(image: Any) -> tuple[NDArray[np.uint8], int, int]:
    # The array of a Pillow image may hold a palette's indices, or CMYK.
    array = np.ascontiguousarray(image.convert("RGB") if hasattr(image, "getpalette") else image)
    if array.dtype != np.uint8:
        raise TypeError(f"pixels must be uint8, not {array.dtype}")
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ValueError(f"pixels must be [height, width], with 1 to 4 channels last, not {list(array.shape)}")
    return array.reshape(-1), array.shape[1], array.shape[0]
