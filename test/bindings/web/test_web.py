"""The JavaScript library and the example page, in headless Chromium. They must answer as the native command does."""

import functools
import json
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "test/tasks/fixtures"
DECODER = ROOT / "test/tasks/generation/fixtures/float.xnng"
MARKUP = "<img src=x onerror=alert(1)>"


def native(*words, given=None):
    command = [ROOT / "build/release/bin/xnngraph", *words]
    return json.loads(subprocess.run(command, check=True, capture_output=True, text=True, input=given).stdout)


@pytest.fixture(scope="module")
def site():
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=ROOT))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")), server.server_port
    server.shutdown()


@pytest.fixture
def page(site):
    browser, port = site
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"http://127.0.0.1:{port}/build/web/")
    yield page
    assert errors == []


def call(page, path, body):
    """Runs `body` with the library as `x`, the model at `path` as `model`, and `read` for the task fixtures."""
    return page.evaluate(
        """async ([path, body]) => {
            const x = await import("./xnngraph.js");
            const bytes = async (path) => new Uint8Array(await (await fetch(path)).arrayBuffer());
            const read = (name) => bytes("/test/tasks/fixtures/" + name);
            const model = await x.Model.open(await bytes(path));
            return new (async () => {}).constructor("x", "model", "read", body)(x, model, read);
        }""",
        [f"/{path.relative_to(ROOT)}", body],
    )


def test_a_session_gives_pytorchs_answers_after_its_model_is_closed(page):
    lines = (ROOT / "test/golden/from_data.txt").read_text().splitlines()
    given, wanted = ([float(word) for word in line.split()] for line in lines[1:3])
    body = f"""const session = new x.Session(model);
        model.close();
        const [first] = session.run({{data: Float32Array.from({given[3:]}), shape: {given[1:3]}}});
        return [...first.shape, ...first.data];"""
    np.testing.assert_allclose(call(page, ROOT / "test/golden/from_data.xnng", body), wanted[1:], 1e-5)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("new x.Session(model).run()", "INVALID_ARGUMENT: the model takes 1 inputs, not 0"),
        ("new x.Session(model).run({data: new Int32Array(4), shape: [1, 4]})", "takes a Float32Array"),
        ("new x.Session(model).run({data: new Float32Array(5), shape: [1, 5]})", "axis 0 must be 3"),
        ("new x.Generator(model)", "xnngraph-export"),
        ("model.close(); new x.Session(model)", "closed"),
        ("await x.Model.open(new Uint8Array(100))", "INVALID_MODEL: not a .xnng file"),
    ],
)
def test_errors_have_a_code_and_a_cause(page, body, message):
    caught = f"try {{ {body} }} catch (error) {{ return error.code + ': ' + error.message; }}"
    assert message in call(page, ROOT / "test/golden/from_data.xnng", caught)


def test_generation_is_the_commands(page):
    body = """const generator = new x.Generator(model);
        const pieces = [...generator.generate("Hi", {maxTokens: 12, temperature: 0.5, topK: 9, seed: 3})];
        return [pieces.join(""), generator.answer.tokens, generator.answer.stop];"""
    options = ["--max-tokens", "12", "--temperature", "0.5", "--top-k", "9", "--seed", "3"]
    wanted = native("generate", DECODER, "Hi", "--json", *options)
    assert call(page, DECODER, body) == [wanted["text"], wanted["tokens"], wanted["stop"]]


def test_an_answer_follows_a_schema_and_stops_at_a_text(page):
    body = """const generator = new x.Generator(model);
        const ask = (options) => [...generator.generate("Hi", {maxTokens: 12, temperature: 0, ...options})].join("");
        const whole = ask({});
        const stops = ask({stop: [whole[3]]}) === whole.slice(0, whole.indexOf(whole[3]));
        return [ask({jsonSchema: {enum: ["yes"]}}), stops];"""
    assert call(page, DECODER, body) == ['"yes"', True]


def test_the_other_tasks_are_the_commands(page):
    heard = call(
        page, FIXTURES / "whisper.xnng", "return new x.Transcriber(model).transcribe(await read('sound.flac'))"
    )
    wanted = native("transcribe", FIXTURES / "whisper.xnng", FIXTURES / "sound.flac", "--json")
    assert (heard["text"], heard["segments"]) == (wanted["text"], wanted["segments"])

    vector = call(page, FIXTURES / "embedder.xnng", "return [...new x.Embedder(model).embed(['a', 'Hé'])[1].vector]")
    np.testing.assert_allclose(vector, native("embed", FIXTURES / "embedder.xnng", given="Hé\n"), atol=1e-5)

    labels = call(page, FIXTURES / "classifier.xnng", "return new x.Classifier(model).classify(await read('grey.png'))")
    wanted = native("classify", FIXTURES / "classifier.xnng", FIXTURES / "grey.png", "--json")
    assert [one["name"] for one in labels] == [one["label"] for one in wanted]
    np.testing.assert_allclose([one["score"] for one in labels], [one["score"] for one in wanted], atol=1e-5)


def test_the_page_chats_and_shows_text_as_text(page):
    page.set_input_files("#model", DECODER)
    page.fill("#message", MARKUP)
    page.click("#send")
    expect(page.locator("#status")).to_contain_text("tokens")
    assert page.locator("#messages p").first.text_content() == MARKUP
    assert page.locator("#messages p").last.text_content() != ""
    assert page.locator("#messages p *").count() == 0
    assert len(page.workers) == 1


def test_the_page_classifies_a_photo(page):
    page.set_input_files("#model", FIXTURES / "classifier.xnng")
    expect(page.locator("#status")).to_have_text("Ready.")
    page.set_input_files("#photo", FIXTURES / "turned2.png")
    best = native("classify", FIXTURES / "classifier.xnng", FIXTURES / "turned2.png", "--json")[0]
    expect(page.locator("#labels li").first).to_have_text(f"{best['label']} ({100 * best['score']:.1f}%)")


@pytest.mark.parametrize(
    ("name", "message"), [("grey.png", "not a .xnng file"), ("ctc.xnng", "takes a language model")]
)
def test_the_page_explains_a_wrong_file(page, name, message):
    page.set_input_files("#model", FIXTURES / name)
    expect(page.locator("#status")).to_contain_text(message)
    expect(page.locator("#progress")).to_be_hidden()
