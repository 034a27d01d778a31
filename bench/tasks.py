"""Times whole jobs, from samples or text to text or vectors, beside the usual peer of each.

  tasks.py FOLDER [ROW...] [--threads N] [--rounds N]

Models are made once, and kept in FOLDER. Each side runs in a process of its own, in turn, with its model loaded and
warm. A figure is the best of the rounds, and a ratio above 1 means that xnngraph is ahead. Needs the xnngraph package,
espeak-ng, and for the rows of SmolLM2 what peers_llm.py needs. Run it on an idle machine.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import peers_llm

import xnngraph
from xnngraph.export import export

SPEECH = (
    "The weather is nice today, and we are going to the park. After that we will have lunch by the river, and in the "
    "evening our friends are coming over to watch a film. Please remember to buy some bread and milk on the way home."
)
SOURCES = [f"translate English to German: {sentence.strip()}." for sentence in SPEECH.split(".")[:-1]]
NEW_TOKENS = 64
REPEATS = 3
Work = Callable[[], Any]


def speech(folder: Path) -> Any:
    import scipy.io.wavfile
    import scipy.signal

    subprocess.run(["espeak-ng", "-s", "140", "-w", folder / "speech.wav", SPEECH], check=True)
    rate, samples = scipy.io.wavfile.read(folder / "speech.wav")
    return scipy.signal.resample_poly(samples / 40000, 16000, rate).astype(np.float32)


def sentences() -> list[str]:
    """A thousand, of 3 to 120 words: most are short."""
    chance, words = random.Random(0), SPEECH.split()
    return [" ".join(chance.choices(words, k=min(3 + int(chance.lognormvariate(2.4, 0.8)), 120))) for _ in range(1000)]


def tokenizer_of(repository: str) -> Any:
    import tokenizers

    return tokenizers.Tokenizer.from_pretrained(repository)


@dataclass(frozen=True)
class Run:
    folder: Path
    repository: str
    scheme: Any
    threads: int

    def model(self) -> Path:
        path = self.folder / f"{Path(self.repository).name}-{self.scheme or 'float32'}.xnng"
        if not path.exists():
            export(self.repository, path, quantize=self.scheme, round_only=self.scheme == "8da4w")  # As llama.cpp's.
        return path

    def converted(self, kind: Any) -> Any:
        import ctranslate2

        path = self.folder / f"{Path(self.repository).name}.ct2"
        if not path.exists():
            ctranslate2.converters.TransformersConverter(self.repository).convert(str(path))
        return kind(str(path), compute_type="int8" if self.scheme else "float32", intra_threads=self.threads)


def transcribe(run: Run) -> Work:
    transcriber, samples = xnngraph.Transcriber(run.model(), threads=run.threads), speech(run.folder)
    return lambda: transcriber.transcribe(samples, 16000).text


def transcribe_by_ctranslate2(run: Run) -> Work:
    import ctranslate2
    import transformers

    model, tokenizer, samples = (
        run.converted(ctranslate2.models.Whisper),
        tokenizer_of(run.repository),
        speech(run.folder),
    )
    extractor = transformers.AutoFeatureExtractor.from_pretrained(run.repository)

    def work() -> str:
        features = np.ascontiguousarray(extractor(samples, sampling_rate=16000, return_tensors="np").input_features)
        heard = model.encode(ctranslate2.StorageView.from_array(features))
        prompt = ["<|startoftranscript|>", model.detect_language(heard)[0][0][0], "<|transcribe|>", "<|notimestamps|>"]
        return str(tokenizer.decode(model.generate(heard, [prompt], beam_size=1)[0].sequences_ids[0])).strip()

    return work


def translate(run: Run) -> Work:
    generator = xnngraph.Generator(run.model(), threads=run.threads)
    return lambda: [generator.generate(text, max_tokens=NEW_TOKENS, temperature=0).result().text for text in SOURCES]


def translate_by_ctranslate2(run: Run) -> Work:
    import ctranslate2

    model, tokenizer = run.converted(ctranslate2.Translator), tokenizer_of(run.repository)

    def one(text: str) -> str:
        made = model.translate_batch([tokenizer.encode(text).tokens], beam_size=1, max_decoding_length=NEW_TOKENS)
        return str(tokenizer.decode([tokenizer.token_to_id(token) for token in made[0].hypotheses[0]]))

    return lambda: [one(text) for text in SOURCES]


def embed(run: Run) -> Work:
    embedder, texts = xnngraph.Embedder(run.model(), threads=run.threads), sentences()
    return lambda: embedder.embed(texts).vectors[:, 0].tolist()


def embed_by_onnxruntime(run: Run) -> Work:
    """Sorted by length, in the batch size that it runs fastest."""
    import onnxruntime
    from huggingface_hub import hf_hub_download

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = run.threads
    session = onnxruntime.InferenceSession(
        hf_hub_download(f"Xenova/{Path(run.repository).name}", "onnx/model.onnx"), options
    )
    tokenizer, texts = tokenizer_of(run.repository), sentences()
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def work(batch: int) -> list[float]:
        rows, vectors = (
            [each.ids for each in tokenizer.encode_batch_fast(texts)],
            np.zeros((len(texts), 384), np.float32),
        )
        order = np.argsort([-len(row) for row in rows])
        for chosen in np.split(order, range(batch, len(order), batch)):
            ids = np.array([rows[index] + [0] * (len(rows[chosen[0]]) - len(rows[index])) for index in chosen])
            mask = (ids > 0).astype(np.int64)
            hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
            vectors[chosen] = (mask[:, None].astype(np.float32) @ hidden)[:, 0]
        return list((vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[:, 0].tolist())

    fastest = min((8, 16, 32), key=lambda batch: timed(lambda: work(batch))[0])
    return lambda: work(fastest)


def timed(work: Work) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return 1000 * (time.perf_counter() - start), result


def whole(make: Callable[[Run], Work]) -> Callable[[Run], dict[str, Any]]:
    def measure(run: Run) -> dict[str, Any]:
        work = make(run)
        return {"result": work(), "ms": min(timed(work)[0] for _ in range(REPEATS))}

    return measure


def answer(run: Run) -> dict[str, Any]:
    """From text to text, with sampling and without speculation."""
    generator = xnngraph.Generator(run.model(), threads=run.threads)
    tokenizer, firsts, rates = xnngraph.Tokenizer(generator.model), [], []
    for opening in ("So", "Well", "Now", "Then"):  # No prompt starts as the last did, so nothing is reused.
        prompt = tokenizer.decode(tokenizer.encode(f"{opening} {SPEECH * 4}")[: peers_llm.PROMPT_TOKENS])
        start = time.perf_counter()
        stream = generator.generate(
            prompt, raw=True, max_tokens=NEW_TOKENS + 1, temperature=0.7, seed=0, no_speculation=True
        )
        next(stream)
        firsts.append(1000 * (time.perf_counter() - start))
        rest_ms, made = timed(stream.result)
        rates.append(1000 * (len(made.tokens) - 1) / rest_ms)
    return {"ms to the first token": min(firsts), "tokens/s": max(rates)}


def answer_by_llama_cpp(run: Run) -> dict[str, Any]:
    """llama-bench leaves out tokenizing and sampling, so this flatters it."""
    if not (model := run.folder / peers_llm.FILES["llama.cpp"]).exists():
        peers_llm.prepare(run.folder, ["llama.cpp"])
    rates = peers_llm.time_llama_cpp(model, run.threads, REPEATS)
    return {
        "ms to the first token": 1000 * peers_llm.PROMPT_TOKENS / rates["prefill_tok_s"],
        "tokens/s": rates["decode_tok_s"],
    }


WHISPER = whole(transcribe), whole(transcribe_by_ctranslate2), "CTranslate2"
T5 = whole(translate), whole(translate_by_ctranslate2), "CTranslate2"
ROWS = {
    "whisper-tiny": ("openai/whisper-tiny", None, *WHISPER),
    "whisper-tiny-int8": ("openai/whisper-tiny", "dynamic-int8", *WHISPER),
    "whisper-base": ("openai/whisper-base", None, *WHISPER),
    "whisper-base-int8": ("openai/whisper-base", "dynamic-int8", *WHISPER),
    "t5-small": ("google-t5/t5-small", None, *T5),
    "t5-small-int8": ("google-t5/t5-small", "dynamic-int8", *T5),
    "minilm": (
        "sentence-transformers/all-MiniLM-L6-v2",
        None,
        whole(embed),
        whole(embed_by_onnxruntime),
        "ONNX Runtime",
    ),
    "smollm2-4bit": (peers_llm.REPO, "8da4w", answer, answer_by_llama_cpp, "llama.cpp"),
}


def in_own_process(args: argparse.Namespace, row: str, side: str) -> dict[str, Any]:
    command = [sys.executable, __file__, args.folder, row, "--threads", str(args.threads), "--side", side]
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), str(args.threads))
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | limits, check=True)
    return dict(json.loads(done.stdout.splitlines()[-1]))


def compare(args: argparse.Namespace, row: str) -> None:
    ours, theirs = zip(
        *([in_own_process(args, row, side) for side in ("ours", "peer")] for _ in range(args.rounds)), strict=True
    )
    results = [side[0].pop("result", None) for side in (ours, theirs)]
    is_same = (
        np.allclose(results[0], results[1], atol=1e-5)
        if np.array(results[0]).dtype == float
        else results[0] == results[1]
    )
    for figure in ours[0]:
        is_rate = figure.endswith("/s")
        mine, peer = ((max if is_rate else min)(each[figure] for each in side) for side in (ours, theirs))
        cells = (
            row,
            figure,
            f"{mine:.1f}",
            f"{peer:.1f}",
            ROWS[row][-1],
            f"{mine / peer if is_rate else peer / mine:.2f}",
        )
        print("|", " | ".join(cells), "|", "" if results[0] is None else "yes" if is_same else "no", "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=list(ROWS), help=" ".join(ROWS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--side", choices=["ours", "peer"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if args.side:
        repository, scheme, ours, peer, _ = ROWS[args.rows[0]]
        print(json.dumps((ours if args.side == "ours" else peer)(Run(args.folder, repository, scheme, args.threads))))
        return
    print("| Job | Figure | xnngraph | Peer | Which | Ratio | Same result |\n|---|---|---|---|---|---|---|")
    for row in args.rows:
        compare(args, row)


if __name__ == "__main__":
    main()
