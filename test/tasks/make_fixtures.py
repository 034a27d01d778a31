"""Writes fixtures/: a tiny model with random weights for each task, inputs for it, and transformers' answers.

Needs xnngraph[export], sentence-transformers and the program sox.
"""

import json
import subprocess
import tempfile
import wave
from pathlib import Path

import numpy as np
import PIL.Image
import sentence_transformers
import tokenizers
import torch
import transformers as hf
from sentence_transformers.sentence_transformer import modules

from xnngraph.export import export

FOLDER = Path(__file__).parent / "fixtures"
RATE = 4000
SOURCES = ["Good morning", "No"]
TEXTS = ["A short one", "", "One that is longer than this model can read", "Another", "Hi", "A short two"]
LAYERS = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
HEADS = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
ENCODER = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def spelling(later=(), template="$A"):
    """One token for each printable character, and then the special ones."""
    special = ["</s>", "<s>", *later]
    vocabulary = {token: index for index, token in enumerate([*map(chr, range(32, 127)), *special])}
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    inner.decoder = tokenizers.decoders.Fuse()
    inner.add_special_tokens(special)
    added = [(token, vocabulary[token]) for token in special[:2]]
    inner.post_processor = tokenizers.processors.TemplateProcessing(template, special_tokens=added)
    return hf.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="</s>", pad_token="<s>", model_max_length=32)


def randomized(model, gain=2.5):
    torch.manual_seed(3)
    for weight in model.requires_grad_(False).parameters():
        if weight.dim() > 1:
            weight.copy_(weight.normal_(std=gain * weight[0].numel() ** -0.5).bfloat16())
    return model.eval()


def write(name, *parts):
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            part.save_pretrained(folder)
        print(export(folder, FOLDER / f"{name}.xnng"))


def translations(name, config, **rules):
    tokenizer = spelling(template="$A </s>")
    config.update({"vocab_size": len(tokenizer), "eos_token_id": 95, "pad_token_id": 96, "decoder_start_token_id": 96})
    model = randomized(hf.AutoModelForSeq2SeqLM.from_config(config))
    model.generation_config.update(**rules)
    write(name, model, tokenizer)
    made = [model.generate(**tokenizer(text, return_tensors="pt"), max_new_tokens=20)[0, 1:] for text in SOURCES]
    return {text: [id for id in ids.tolist() if id != 95] for text, ids in zip(SOURCES, made, strict=True)}


def write_sound():
    time = np.arange(int(3.3 * RATE)) / RATE
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    samples = (12000 * (np.sin(2500 * time + 300 * np.sin(9 * time)) * np.sin(2 * time) + noise)).astype("<i2")
    with wave.open(str(FOLDER / "sound.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    subprocess.run(["sox", FOLDER / "sound.wav", FOLDER / "sound.flac"], check=True)
    return samples.astype(np.float32) / 32768


def whisper(sound):
    steps = [f"<|{step}|>" for step in range(51)]
    tokenizer = spelling(["<|en|>", "<|de|>", "<|translate|>", "<|transcribe|>", "<|notimestamps|>", *steps])
    ids = {"eos_token_id": 95, "pad_token_id": 95, "bos_token_id": 95, "decoder_start_token_id": 96}
    sizes = {"vocab_size": len(tokenizer), "num_mel_bins": 16, "max_source_positions": 50, "max_target_positions": 24}
    model = randomized(hf.WhisperForConditionalGeneration(hf.WhisperConfig(**LAYERS, **HEADS, **sizes, **ids)))
    model.generation_config = hf.GenerationConfig(
        **ids,
        max_length=24,
        is_multilingual=True,
        lang_to_id={"<|en|>": 97, "<|de|>": 98},
        task_to_id={"translate": 99, "transcribe": 100},
        no_timestamps_token_id=101,
        max_initial_timestamp_index=5,
        suppress_tokens=[*range(1, 30), *range(96, 101)],
        begin_suppress_tokens=[0, 95],
    )
    extractor = hf.WhisperFeatureExtractor(16, RATE, hop_length=40, chunk_length=1, n_fft=64)
    write("whisper", model, tokenizer, extractor)

    def segments(samples, task="transcribe", **options):
        whole = {"truncation": False, "padding": "longest"} if len(samples) > RATE else {}
        features = extractor(samples, sampling_rate=RATE, return_tensors="pt", **whole).input_features
        made = model.generate(features, task=task, return_segments=True, **options)["segments"][0]
        rows = [(each["start"], each["end"], tokenizer.decode(each["tokens"], True).strip()) for each in made]
        length = len(samples) / RATE
        return [[*np.clip([start, end], 0, length).tolist(), text] for start, end, text in rows if text]

    return {
        "long": segments(sound, return_timestamps=True),
        "translated": segments(sound, "translate", language="de", return_timestamps=True),
        "short": segments(sound[:3000], return_timestamps=False),
        "timed": segments(sound[:3000], return_timestamps=True),
    }


def ctc(sound):
    letters = {token: index for index, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *"ABCD"])}
    convolutions = {"conv_dim": [8, 8], "conv_kernel": [40, 30], "conv_stride": [20, 20]}
    positions = {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
    model = randomized(
        hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(vocab_size=len(letters), **ENCODER, **convolutions, **positions))
    )
    model.lm_head.bias[1:4] = -100
    model.lm_head.bias[4] = 2
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(letters), file=file, flush=True)
        tokenizer, extractor = hf.Wav2Vec2CTCTokenizer(file.name), hf.Wav2Vec2FeatureExtractor(sampling_rate=RATE)
    write("ctc", model, tokenizer, extractor)
    return tokenizer.decode(model(**extractor(sound, sampling_rate=RATE, return_tensors="pt")).logits[0].argmax(-1))


def embeddings():
    tokenizer = spelling(template="<s> $A </s>")
    with tempfile.TemporaryDirectory() as folder:
        config = hf.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=32, **ENCODER)
        for part in (randomized(hf.BertModel(config)), tokenizer):
            part.save_pretrained(folder)
        steps = [modules.Transformer(folder, max_seq_length=16), modules.Pooling(32, "mean"), modules.Dense(32, 6)]
        model = sentence_transformers.SentenceTransformer(modules=[*steps, modules.Normalize()])
    write("embedder", model)
    return list(zip(TEXTS, model.encode(TEXTS).tolist(), strict=True))


def labels():
    names = dict(enumerate(["ant", "bee", "cat", "dog", "eel", "fox"]))
    model = randomized(
        hf.ViTForImageClassification(hf.ViTConfig(**ENCODER, image_size=16, patch_size=4, id2label=names)), 1
    )
    processor = hf.ConvNextImageProcessor(size={"shortest_edge": 16}, crop_pct=0.8)
    write("classifier", model, processor)
    photo = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 4, 4), np.uint8)).resize((45, 31))
    colour = photo.convert("RGB")
    files = {
        "alpha.png": photo,
        "grey.png": colour.convert("L"),
        "palette.png": colour.quantize(16),
        "grey.jpg": colour.convert("L"),
    }
    for name, image in files.items():
        image.save(FOLDER / name)
    for orientation in range(1, 9):
        exif, name = PIL.Image.Exif(), f"turned{orientation}.{'png' if orientation % 3 == 2 else 'jpg'}"
        exif[0x0112], exif.endian, files[name] = orientation, "<>"[orientation % 2], colour
        colour.save(FOLDER / name, exif=exif, subsampling=0)
    classifier = hf.pipeline("image-classification", model, image_processor=processor)
    return {name: classifier(str(FOLDER / name), top_k=3) for name in files}


@torch.no_grad()
def main():
    FOLDER.mkdir(exist_ok=True)
    sound = write_sound()
    t5 = hf.T5Config(d_model=32, d_kv=8, d_ff=32, num_layers=2, num_heads=2)
    bart = hf.BartConfig(**LAYERS, **HEADS, max_position_embeddings=32)
    rules = {"forced_bos_token_id": 7, "forced_eos_token_id": 95, "no_repeat_ngram_size": 2, "min_length": 9}
    answers = {
        "t5": translations("t5", t5),
        "bart": translations("bart", bart, **rules),
        "whisper": whisper(sound),
        "ctc": ctc(sound),
        "embedder": embeddings(),
        "classifier": labels(),
    }
    (FOLDER / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
