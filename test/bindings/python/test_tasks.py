import json
from pathlib import Path

import numpy as np
import pytest

import xnngraph

FIXTURES = Path(__file__).parents[2] / "tasks/fixtures"
ANSWERS = json.loads((FIXTURES / "answers.json").read_text())


def test_transcribes_a_file_or_samples():
    transcriber, heard = xnngraph.Transcriber(FIXTURES / "whisper.xnng"), []
    transcript = transcriber.transcribe(FIXTURES / "sound.wav", on_segment=heard.append)
    assert [segment.text for segment in heard] == [text for *_, text in ANSWERS["whisper"]["long"]]
    assert transcript.segments == heard
    samples = np.fromfile(FIXTURES / "sound.wav", np.int16, offset=44)
    assert transcriber.transcribe(np.stack([samples, samples], 1), 4000).text == transcript.text
    with pytest.raises(ZeroDivisionError):
        transcriber.transcribe(samples, 4000, on_segment=lambda segment: 1 / 0)
    with pytest.raises(RuntimeError, match="only be cancelled"):
        transcriber.transcribe(samples, 4000, on_segment=lambda segment: transcriber.transcribe(samples, 4000))
    with pytest.raises(TypeError, match="rate"):
        transcriber.transcribe(samples)


def test_embeds():
    texts, wanted = zip(*ANSWERS["embedder"], strict=True)
    embedder = xnngraph.Embedder(FIXTURES / "embedder.xnng")
    vectors, truncated = embedder.embed(texts)
    np.testing.assert_allclose(vectors, wanted, atol=1e-5)
    assert truncated.nonzero()[0].tolist() == [2]
    assert embedder.embed([]).vectors.shape == (0, 6)


def test_classifies_a_file_or_pixels():
    classifier = xnngraph.Classifier(FIXTURES / "classifier.xnng")
    labels = classifier.classify((FIXTURES / "alpha.png").read_bytes(), top=3)
    assert [each.label for each in labels] == [each["label"] for each in ANSWERS["classifier"]["alpha.png"]]
    grey = np.arange(35, dtype=np.uint8).reshape(5, 7)
    assert classifier.classify(grey.T) == classifier.classify(np.dstack([grey.T] * 3))
    with pytest.raises(xnngraph.Error, match="made to label images"):
        xnngraph.Embedder(classifier.model)
