// The tasks, for the models of `xnngraph-export`.

import { bytesAt, call, check, double, Handle, memory, Scope, text, words } from "./native.js";
import { Model } from "./runtime.js";

// In the order of xnng_generate_options.
const SETTINGS = ["maxTokens", "temperature", "topK", "topP", "minP", "repetitionPenalty", "seed"] as const;

/** What is left out comes from the model's generation config. */
export type GenerateOptions = { [name in typeof SETTINGS[number]]?: number } & { stop?: string[]; jsonSchema?: object };

export interface Answer {
  text: string;
  tokens: number[];
  promptTokens: number;
  stop: "end" | "stop_string" | "max_tokens" | "context_full" | "cancelled" | "";
  prefillTokensPerSecond: number;
  decodeTokensPerSecond: number;
}

function writeOptions(scope: Scope, options: GenerateOptions): number {
  const stop = (options.stop ?? []).map((one) => scope.name(one));
  const schema = scope.name(options.jsonSchema && JSON.stringify(options.jsonSchema));
  const address = scope.words(136, ...Array(29).fill(0), scope.words(...stop), stop.length, schema, 0);
  SETTINGS.forEach((name, i) => {
    memory().setUint8(address + 8 + 16 * i, Number(options[name] !== undefined));
    memory().setFloat64(address + 16 + 16 * i, options[name] ?? 0, true);
  });
  return address;
}

/** A language model with its cache and a conversation. The work is done as the pieces of an answer are asked for. */
export class Generator extends Handle {
  constructor(model: Model) {
    super(...model.create("generator"));
  }

  /** Goes on with the conversation. */
  chat(message: string, options: GenerateOptions = {}): Iterable<string> {
    return this.start(1, message, options);
  }

  /** Starts a new one; or with `raw`, continues the text with no template. */
  generate(prompt: string, options: GenerateOptions & { raw?: boolean } = {}): Iterable<string> {
    return this.start(options.raw ? 3 : 0, prompt, options);
  }

  cancel(): void {
    call("generator_cancel", this.handle);
  }

  /** The latest, so far. */
  get answer(): Answer | undefined {
    const address = call("generator_answer", this.handle);
    if (address === 0) return undefined;
    const [textAt, bytes, tokens, count, promptTokens, , , stop] = words(address, 8);
    return {
      text: text(textAt, bytes), tokens: words(tokens, count), promptTokens, stop: text(stop) as Answer["stop"],
      prefillTokensPerSecond: double(address + 32), decodeTokensPerSecond: double(address + 40),
    };
  }

  private start(kind: number, prompt: string, options: GenerateOptions): Iterable<string> {
    Scope.with((scope) => check("generator_start", this.handle, kind, ...scope.text(prompt), writeOptions(scope, options)));
    return this.pieces();
  }

  private *pieces(): Iterable<string> {
    for (;;) {
      const [piece, bytes] = Scope.with((scope) => scope.results(2, "generator_next", this.handle));
      if (piece === 0) return;
      yield text(piece, bytes);
    }
  }
}

export interface Label {
  name: string;
  index: number;
  score: number;
}

export class Classifier extends Handle {
  constructor(model: Model) {
    super(...model.create("classifier"));
  }

  /** Takes the contents of a JPEG or PNG file, or a canvas's pixels. The best label comes first. */
  classify(image: Uint8Array | ImageData, top = 5): Label[] {
    const [labels, count] = Scope.with((scope) => image instanceof Uint8Array
      ? scope.results(2, "classifier_run_file", this.handle, scope.bytes(image), image.length)
      : scope.results(2, "classifier_run_pixels", this.handle, scope.bytes(image.data), image.data.length, image.width, image.height));
    return Array.from({ length: Math.min(top, count) }, (_, i) => {
      const [name, index] = words(labels + 12 * i, 2);
      return { name: text(name), index, score: memory().getFloat32(labels + 12 * i + 8, true) };
    });
  }
}

export interface Embedding {
  vector: Float32Array;
  /** The text was longer than the model reads. */
  truncated: boolean;
}

export class Embedder extends Handle {
  constructor(model: Model) {
    super(...model.create("embedder"));
  }

  embed(texts: string[]): Embedding[] {
    const [result] = Scope.with((scope) => {
      const places = scope.bytes(Uint32Array.from(texts.flatMap((one) => scope.text(one))));
      return scope.results(1, "embedder_run", this.handle, places, texts.length);
    });
    const [, dimensions, values, truncated] = words(result, 4);
    return texts.map((_, i) => ({
      vector: new Float32Array(bytesAt(values + 4 * dimensions * i, 4 * dimensions).slice().buffer),
      truncated: memory().getUint8(truncated + i) !== 0,
    }));
  }
}

export interface Transcript {
  text: string;
  language: string;
  segments: { start: number; end: number; text: string }[];
}

export class Transcriber extends Handle {
  constructor(model: Model) {
    super(...model.create("transcriber"));
  }

  /** Takes the contents of a WAV, FLAC or MP3 file, or the samples of one channel. */
  transcribe(
    audio: Uint8Array | { samples: Float32Array; rate: number },
    options: { language?: string; translate?: boolean; timestamps?: boolean } = {},
  ): Transcript {
    const [result] = Scope.with((scope) => {
      const flags = (options.translate ? 1 : 0) + (options.timestamps ? 256 : 0);
      const settings = scope.words(20, scope.name(options.language), flags, 0, 0);
      return audio instanceof Uint8Array
        ? scope.results(1, "transcriber_run_file", this.handle, scope.bytes(audio), audio.length, settings)
        : scope.results(1, "transcriber_run_samples", this.handle, scope.bytes(audio.samples), audio.samples.length, audio.rate, 1, settings);
    });
    const [whole, language, count, segments] = words(result, 4);
    return {
      text: text(whole),
      language: text(language),
      segments: words(segments, count).map((at) => ({ start: double(at), end: double(at + 8), text: text(words(at + 16, 1)[0]) })),
    };
  }
}
