"""Models that transcribe speech, with their feature extractors as part of the graph."""

import math
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from ._decoder import ROLES, Decoder, Memory
from ._generation import as_ids, token_rules
from ._job import TEXT, Job, Recorded, load_model, load_tokenizer, refuse, refuse_context, trace

CTC_WINDOW_SECONDS = 30


def load_extractor(source: str, kind: type) -> Any:
    extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
    if not isinstance(extractor, kind):
        refuse(f"{source} prepares its sound with a {type(extractor).__name__}, which cannot be exported")
    return extractor


def example_sound(rate: int) -> Tensor:
    """A second of a rising hum, over a little noise."""
    time = torch.arange(rate) / rate
    hum = sum(torch.sin(2 * math.pi * overtone * (110 * time + 40 * time**2)) / overtone for overtone in range(1, 12))
    return 0.2 * hum * torch.sin(3 * math.pi * time) ** 2 + 0.01 * torch.randn(
        rate, generator=torch.Generator().manual_seed(0)
    )


class LogMel(nn.Module):
    """A window's samples, with a margin on each side, to [frames, bands]. The encoder scales them."""

    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.size, self.hop = extractor.n_fft, extractor.hop_length
        self.window = nn.Buffer(torch.hann_window(self.size))
        self.filters = nn.Buffer(torch.from_numpy(extractor.mel_filters).float().contiguous())

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        spectrum = torch.stft(samples, self.size, self.hop, window=self.window, center=False, return_complex=True)
        power = (spectrum.real.square() + spectrum.imag.square()).T[:-1]
        return {"log_mel": (power @ self.filters).clamp(min=1e-10).log10()}


class SpeechEncoder(nn.Module):
    def __init__(self, model: Any, memory: Memory) -> None:
        super().__init__()
        self.model, self.memory = model, memory

    def forward(self, log_mel: Tensor, peak: Tensor, frames: Tensor) -> dict[str, Tensor]:
        """`peak` is that of the whole recording, and `frames` counts those of this window that it reaches."""
        scaled = (torch.maximum(log_mel, peak - 8) + 4) / 4
        features = torch.where(torch.arange(len(log_mel))[:, None] < frames, scaled, 0)
        return self.memory.fill(self.model, self.model.get_encoder()(features.T[None])[0])


class Whisper(Job):
    purpose = "to transcribe speech"

    def __init__(self, source: str, context: int | None) -> None:
        refuse_context(context)
        self.extractor = extractor = load_extractor(source, transformers.WhisperFeatureExtractor)
        self.tokenizer = load_tokenizer(source)
        model = load_model(transformers.AutoModelForSpeechSeq2Seq, source)
        sound = example_sound(extractor.sampling_rate)[: extractor.n_samples]
        self.wanted = extractor(
            sound.numpy(), sampling_rate=extractor.sampling_rate, return_tensors="pt"
        ).input_features
        window = nn.functional.pad(sound, (0, extractor.n_samples - len(sound)))
        self.samples = nn.functional.pad(window[None], [extractor.n_fft // 2] * 2, "reflect")[0]
        self.features = LogMel(extractor)
        log_mel = self.features(self.samples)["log_mel"]
        self.heard = log_mel, log_mel.max()[None], torch.tensor([len(log_mel)])
        self.hidden = model.get_encoder()(self.wanted)[0]
        memory = Memory(model, self.hidden, self.hidden.shape[1], varies=False)
        self.encoder = SpeechEncoder(model, memory)
        self.decoder = Decoder(model, model.config.max_target_positions, memory)
        self.ids = torch.tensor(self.tokenizer(TEXT)["input_ids"])

    def settings(self) -> dict[str, Any]:
        config, extractor = self.decoder.model.generation_config, self.extractor
        if not hasattr(config, "no_timestamps_token_id"):
            refuse(
                "the generation config lacks no_timestamps_token_id; take that of the model that this was trained from"
            )
        for name in (
            "no_speech_threshold",
            "logprob_threshold",
            "compression_ratio_threshold",
            "condition_on_prev_tokens",
        ):
            if getattr(config, name, None):
                refuse(f"the generation config sets {name}, which cannot be followed")
        languages = {token.strip("<|>"): id for token, id in getattr(config, "lang_to_id", {}).items()}
        jobs = getattr(config, "task_to_id", {})
        forced = {id for _, id in getattr(config, "forced_decoder_ids", None) or []}
        language = (getattr(config, "language", None) or "").lower().strip("<|>")
        language = transformers.models.whisper.tokenization_whisper.TO_LANGUAGE_CODE.get(language, language)
        latest_start = getattr(config, "max_initial_timestamp_index", None)
        return {
            "task": "transcribe",
            "kind": "whisper",
            "rate": extractor.sampling_rate,
            "hop": extractor.hop_length,
            "margin": extractor.n_fft // 2,
            "frames": extractor.nb_max_frames,
            "frames_per_step": extractor.nb_max_frames // self.encoder.memory.shape[1],
            "context": self.decoder.context,
            "start_id": config.decoder_start_token_id,
            "languages": languages,
            "jobs": jobs,
            "language": language or next((code for code, id in languages.items() if id in forced), None),
            "job": getattr(config, "task", None)
            or next((job for job, id in jobs.items() if id in forced), "transcribe"),
            "first_timestamp": config.no_timestamps_token_id + 1,
            "latest_start": extractor.nb_max_frames if latest_start is None else latest_start,
            "stop_ids": as_ids(config.eos_token_id),
            "rules": token_rules(config),
        }

    def texts(self) -> dict[str, str]:
        return {"tokenizer.json": self.tokenizer.backend_tokenizer.to_str()}

    def roles(self) -> dict[str, str]:
        return ROLES

    def record(self) -> list[Recorded]:
        """The logits are those for the extractor's own features, so they check ours too."""
        return [
            Recorded("features", (self.samples,), self.heard[:1]),
            Recorded("encode", self.heard, (self.hidden[:, 0],)),
            *self.decoder.record(self.ids, input_features=self.wanted),
        ]

    def programs(self) -> dict[str, ExportedProgram]:
        return {
            "features": trace(self.features, (self.samples,)),
            "encode": trace(self.encoder, self.heard),
            **self.decoder.programs(self.ids),
        }


class Letters(nn.Module):
    def __init__(self, model: Any, normalizes: bool) -> None:
        super().__init__()
        self.model, self.normalizes = model, normalizes

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        if self.normalizes:
            samples = (samples - samples.mean()) / (samples.var(correction=0) + 1e-7).sqrt()
        return {"logits": self.model(samples).logits}


class Ctc(Job):
    purpose = "to transcribe speech"

    def __init__(self, source: str, context: int | None) -> None:
        refuse_context(context)
        self.extractor = load_extractor(source, transformers.Wav2Vec2FeatureExtractor)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        if not isinstance(self.tokenizer, transformers.Wav2Vec2CTCTokenizer):
            refuse(f"{source} spells with a {type(self.tokenizer).__name__}, which cannot be exported")
        self.model = load_model(transformers.AutoModelForCTC, source, unused="masked_spec_embed")
        self.sound = example_sound(self.extractor.sampling_rate)[None]
        self.window = CTC_WINDOW_SECONDS * self.extractor.sampling_rate
        self.shortest = 2  # Frames, since an export treats one as a case of its own; and then their samples.
        for kernel, stride in zip(
            self.model.config.conv_kernel[::-1], self.model.config.conv_stride[::-1], strict=True
        ):
            self.shortest = (self.shortest - 1) * stride + kernel

    def settings(self) -> dict[str, Any]:
        tokenizer = self.tokenizer
        spelled = {tokenizer.pad_token: "", tokenizer.word_delimiter_token: " "}
        pieces = [
            spelled.get(piece, piece) for piece in tokenizer.convert_ids_to_tokens(range(self.model.config.vocab_size))
        ]
        return {
            "task": "transcribe",
            "kind": "ctc",
            "rate": self.extractor.sampling_rate,
            "hop": self.model.config.inputs_to_logits_ratio,
            "window": self.window,
            "shortest": self.shortest,
            "pieces": [piece.lower() for piece in pieces] if tokenizer.do_lower_case else pieces,
        }

    def record(self) -> list[Recorded]:
        prepared = self.extractor(
            self.sound[0].numpy(), sampling_rate=self.extractor.sampling_rate, return_tensors="pt"
        )
        return [Recorded("forward", (self.sound,), (self.model(**prepared).logits,))]

    def programs(self) -> dict[str, ExportedProgram]:
        shapes = ({1: Dim.DYNAMIC(min=self.shortest, max=self.window)},)
        return {"forward": trace(Letters(self.model, self.extractor.do_normalize), (self.sound,), shapes)}
