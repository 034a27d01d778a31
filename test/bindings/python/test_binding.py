"""Tests of the installed package. Those that need PyTorch are skipped without it."""

import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import xnngraph

ROOT = Path(__file__).parents[3]
DIGITS = ROOT / "examples/digits/digits.pt2"
SAMPLES = ROOT / "examples/digits/samples.npz"
FIXTURES = ROOT / "test/tools/fixtures"
LANGUAGE_MODEL = ROOT / "test/tasks/generation/fixtures/float.xnng"
IMAGES = np.load(SAMPLES)["images"]


@pytest.fixture(scope="module")
def classifier():
    return xnngraph.load(DIGITS, threads=1)


def test_lowers_and_runs(tmp_path):
    report = xnngraph.lower(DIGITS, tmp_path / "digits.xnng")
    assert report.file_bytes == (tmp_path / "digits.xnng").stat().st_size
    (scores,) = xnngraph.load(tmp_path / "digits.xnng", cache=tmp_path / "cache").run(IMAGES)
    assert scores.argmax(axis=1).tolist() == list(range(10))
    assert xnngraph.verify(tmp_path / "digits.xnng")


def test_describes_ports(classifier):
    (images,) = classifier.inputs
    assert (images.name, images.dtype, images.shape[1:], images.scale) == ("images", "float32", (1, 8, 8), None)
    assert isinstance(images.shape[0], str)
    assert images.max_shape == (None, 1, 8, 8)


@pytest.mark.parametrize(
    "images",
    [np.asfortranarray(IMAGES), IMAGES[::-1].copy()[::-1], IMAGES.repeat(2, 3)[..., ::2], IMAGES.astype(">f4")],
)
def test_takes_any_layout(classifier, images):
    np.testing.assert_array_equal(classifier.run(images=images)[0], classifier.run(IMAGES)[0])


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_makes_no_copy_of_an_input_but_the_sessions_own(classifier, dtype):
    images = np.asfortranarray(IMAGES.repeat(400, axis=0).astype(dtype))
    tracemalloc.start()
    classifier.run(images)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < images.nbytes / 4


def test_converts_float64_with_a_warning(classifier):
    with pytest.warns(UserWarning, match="float64 to float32"):
        np.testing.assert_array_equal(classifier.run(IMAGES.astype(np.float64))[0], classifier.run(IMAGES)[0])


def test_carries_state_until_reset_and_outputs_outlive_it():
    session = xnngraph.load(FIXTURES / "decoder.pt2")
    prompt = np.array([[3, 1, 4]]), np.arange(3)
    (first,) = session.run(*prompt)
    (second,) = session.run(np.array([[5]]), cache_position=np.array([3]))
    session.reset()
    (again,) = session.run(*prompt)
    del session
    want = np.load(FIXTURES / "want.npz")
    np.testing.assert_allclose([first, second, again], [want["prompt"], want["step"], want["prompt"]], atol=1e-5)


@pytest.mark.parametrize(
    ("arrays", "named", "text"),
    [
        ((), {}, "'images' is missing"),
        ((IMAGES,), {"images": IMAGES}, "too many"),
        ((), {"image": IMAGES}, "no input is called 'image'"),
        ((IMAGES[0],), {}, "images"),
        ((IMAGES.astype(np.int64),), {}, "int64"),
        ((IMAGES.astype(np.complex64),), {}, "complex64"),
        ((None,), {}, "object"),
    ],
)
def test_names_what_is_wrong_with_a_call(classifier, arrays, named, text):
    with pytest.raises(xnngraph.Error, match=text) as raised:
        classifier.run(*arrays, **named)
    assert raised.value.code == xnngraph.ErrorCode.INVALID_ARGUMENT


def test_refuses_bad_files_and_options(tmp_path):
    with pytest.raises(xnngraph.Error, match="missing.xnng") as raised:
        xnngraph.load(tmp_path / "missing.xnng")
    assert raised.value.code == xnngraph.ErrorCode.IO
    with pytest.raises(xnngraph.Error, match="dynamic-int8"):
        xnngraph.lower(DIGITS, tmp_path / "out", quantize="int3")
    with pytest.raises(TypeError, match="quantise"):
        xnngraph.lower(DIGITS, tmp_path / "out", quantise="int8")
    with pytest.raises(TypeError, match="list of calls"):
        xnngraph.lower(DIGITS, tmp_path / "out", quantize="int8", calibrate=IMAGES)
    assert not list(tmp_path.iterdir())

    copy = tmp_path / "copy.pt2"
    copy.write_bytes(DIGITS.read_bytes())
    with pytest.raises(xnngraph.Error, match="overwrite"):
        xnngraph.lower(copy, copy)


def test_quantizes_from_every_form_of_call(tmp_path):
    calls = [IMAGES, (IMAGES,), {"images": IMAGES}, SAMPLES]
    report = xnngraph.lower(DIGITS, tmp_path / "int8.xnng", quantize="int8", calibrate=calls)
    assert report.sqnr_db > 20
    assert xnngraph.inspect(tmp_path / "int8.xnng").to_dict()["weight_bytes"]["int8"] > 9000
    assert xnngraph.verify(DIGITS, [IMAGES], quantize="int8", calibrate=calls).passed


def test_an_exception_in_a_callback_stops_lowering(tmp_path):
    def progress(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        xnngraph.lower(DIGITS, tmp_path / "out", quantize="int8", calibrate=[IMAGES], progress=progress)
    assert not list(tmp_path.iterdir())


def test_calls_methods_and_saves_their_state(tmp_path):
    xnngraph.lower({name: FIXTURES / f"{name}.pt2" for name in ("remember", "recall")}, tmp_path / "bare.xnng")
    xnngraph.attach(tmp_path / "bare.xnng", tmp_path / "m.xnng", blobs={"note": b"a\0b"}, roles={"x": "cue"})
    session = xnngraph.load(tmp_path / "m.xnng")
    assert (session.model.blob("note"), session.model.methods[1].inputs[0].role) == (b"a\0b", "cue")
    rows, cue, before, after = np.load(FIXTURES / "memory.npz").values()
    blank = session.save_state()
    session.call("remember", rows)
    np.testing.assert_allclose(session.call("recall", x=cue)[0], after, atol=1e-5)
    session.restore_state(blank)
    np.testing.assert_allclose(session.call("recall", cue)[0], before, atol=1e-5)
    with pytest.raises(xnngraph.Error, match="remember, recall"):
        session.run(cue)


def test_a_damaged_blob_is_refused(tmp_path):
    (tmp_path / "m.xnng").write_bytes(LANGUAGE_MODEL.read_bytes().replace(b"{% endfor %}", b"{% endfoo %}"))
    with pytest.raises(xnngraph.Error, match="checksum of chat_template.jinja"):
        xnngraph.Model(tmp_path / "m.xnng").blob("chat_template.jinja")


def test_streams_a_conversation():
    generator = xnngraph.Generator(LANGUAGE_MODEL, threads=1)
    stream = generator.chat("Hi", max_tokens=6, temperature=1, seed=3)
    text = "".join(stream)
    assert xnngraph.Tokenizer(generator.model).decode(stream.result().tokens) == text
    assert generator.messages == [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": text}]

    resumed = xnngraph.Generator(generator.model)
    resumed.restore(generator.save())
    abandoned = resumed.chat("More")
    next(abandoned)
    again = resumed.generate(generator.messages[:1], max_tokens=6, temperature=1, seed=3).result()
    assert (again.text, again.reused_tokens) == (text, again.prompt_tokens - 1)
    assert (abandoned.result().stop, len(abandoned.result().tokens)) == ("cancelled", 1)
    with pytest.raises(TypeError, match="temprature"):
        generator.chat("Hi", temprature=1)


def test_inspects(classifier):
    inspection = xnngraph.inspect(classifier.model)
    steps = inspection.to_dict()["steps"]
    index = next(index for index, step in enumerate(steps) if step["kind"] == "delegate")
    assert [node["xnode_union_type"] for node in inspection.xnn_graph(index)["xnodes"]] == steps[index]["ops"]
    assert "XNNConv2d" in str(inspection)
    assert inspection.to_dot().startswith("digraph")


def test_threads_share_a_model_or_a_session(classifier):
    want = classifier.run(IMAGES)[0]
    sessions = [classifier] * 4 + [xnngraph.Session(classifier.model, threads=1) for _ in range(4)]
    with ThreadPoolExecutor(8) as pool:
        for results in pool.map(lambda session: [session.run(IMAGES)[0] for _ in range(50)], sessions):
            np.testing.assert_array_equal(results, [want] * 50)


def test_releases_the_gil(classifier, request):
    # With so long an interval, the other thread can only count while a call has let go of the GIL.
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    sys.setswitchinterval(1000)
    done, ticks = threading.Event(), []

    def tick():
        while not done.is_set():
            ticks.append(None)
            time.sleep(0.0001)

    images = IMAGES.repeat(100, axis=0)
    thread = threading.Thread(target=tick)
    thread.start()
    before = len(ticks)
    for _ in range(20):
        classifier.run(images)
    after = len(ticks)
    done.set()
    thread.join()
    assert after > before


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 3e-2)])
def test_takes_an_exported_program_and_channels_last_tensors(tmp_path, dtype, tolerance):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    model = torch.nn.Conv2d(3, 4, 3).to(getattr(torch, dtype)).eval()
    image = torch.randn(2, 3, 7, 5, dtype=getattr(torch, dtype))
    xnngraph.lower(torch.export.export(model, (image,)), tmp_path / "conv.xnng")
    (got,) = xnngraph.load(tmp_path / "conv.xnng").run(image.to(memory_format=torch.channels_last).requires_grad_())
    np.testing.assert_allclose(got, model(image).float().numpy(force=True), atol=tolerance)


def test_sizes_fix_or_bound_the_dimensions_of_an_onnx_model(tmp_path):
    source = ROOT / "test/fixtures/cases/onnx_blocks_of_four_bits/model.onnx"
    for size, least, most in [(3, 3, 3), (range(2, 9), 2, 8)]:
        xnngraph.lower(source, tmp_path / "model.xnng", sizes={"n": size})
        port = xnngraph.load(tmp_path / "model.xnng").inputs[0]
        assert (port.min_shape[0], port.max_shape[0]) == (least, most)
