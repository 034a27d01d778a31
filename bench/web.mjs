// Times models in WebAssembly, after scripts/make_web.sh: node bench/web.mjs MODEL.xnng...
// Set them beside `xnngraph bench MODEL --threads 1`, or for a language model `xnngraph generate --json`.

import { readFile } from "node:fs/promises";
import { Generator, Model, Session } from "../build/web/xnngraph.js";

function timeCalls(model) {
  const session = new Session(model);
  const inputs = model.methods[0].inputs.map(({ minShape: shape }) => ({
    shape, data: Float32Array.from({ length: shape.reduce((a, b) => a * b, 1) }, Math.random),
  }));
  let best = Infinity;
  for (const end = performance.now() + 3000; performance.now() < end; ) {
    const start = performance.now();
    session.run(...inputs);
    best = Math.min(best, performance.now() - start);
  }
  return `${best.toFixed(1)} ms`;
}

function timeDecoding(model) {
  const generator = new Generator(model);
  const rates = ["Why is the sky blue?", "Tell me a story."].map((prompt) => {
    Array.from(generator.generate(prompt, { maxTokens: 48, temperature: 0 }));
    return generator.answer.decodeTokensPerSecond;
  });
  return `${Math.max(...rates).toFixed(1)} tokens/s`;
}

for (const path of process.argv.slice(2)) {
  const model = await Model.open(await readFile(path));
  console.log(path, model.task === "generate" ? timeDecoding(model) : timeCalls(model));
}
