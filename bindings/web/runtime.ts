// Models and sessions.

import { allocate, bytesAt, call, check, free, Handle, Scope, sizes, start, text, word, words, XnnGraphError } from "./native.js";

// In the order of xnng_dtype. 16-bit floats are given as their bits.
const ARRAYS = {
  float32: Float32Array, float16: Uint16Array, bfloat16: Uint16Array, float64: Float64Array, int8: Int8Array,
  uint8: Uint8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array, bool: Uint8Array,
};
const DTYPES = Object.keys(ARRAYS) as DType[];

export type DType = keyof typeof ARRAYS;

/** Dense and row-major. */
export interface Tensor {
  data: InstanceType<typeof ARRAYS[DType]>;
  shape: number[];
}

export interface Port {
  name: string;
  dtype: DType;
  minShape: number[];
  maxShape: number[];
}

export interface Method {
  name: string;
  inputs: Port[];
  outputs: Port[];
}

function readPort(address: number): Port {
  const [name, dtype, rank, min, max] = words(address, 5);
  return { name: text(name), dtype: DTYPES[dtype], minShape: sizes(min, rank), maxShape: sizes(max, rank) };
}

function readMethod(address: number): Method {
  const [name, inputCount, inputs, outputCount, outputs] = words(address, 5);
  return { name: text(name), inputs: words(inputs, inputCount).map(readPort), outputs: words(outputs, outputCount).map(readPort) };
}

/** A model's file in memory, which must outlast all that use it. */
class SharedFile {
  private users = 1;
  constructor(readonly address: number) {}

  share(): void {
    ++this.users;
  }

  release(): void {
    if (--this.users === 0) free(this.address);
  }
}

export class Model extends Handle {
  readonly methods: Method[];

  private constructor(address: number, private readonly file: SharedFile) {
    super(address, () => (call("model_close", address), file.release()));
    this.methods = Array.from({ length: call("model_method_count", address) }, (_, i) => readMethod(call("model_method", address, i)));
  }

  /** `onProgress` is given the share that has been read. */
  static async open(source: Blob | BufferSource, onProgress?: (share: number) => void): Promise<Model> {
    const PIECE = 8 << 20;
    await start();
    const blob = source instanceof Blob ? source : new Blob([source]);
    const file = new SharedFile(allocate(blob.size));
    try {
      for (let done = 0; done < blob.size; done += PIECE) {
        const piece = new Uint8Array(await blob.slice(done, done + PIECE).arrayBuffer());
        bytesAt(file.address + done, piece.length).set(piece);
        onProgress?.((done + piece.length) / blob.size);
      }
      return new Model(Scope.with((scope) => scope.results(1, "model_open_buffer", file.address, blob.size, 0))[0], file);
    } catch (error) {
      file.release();
      throw error;
    }
  }

  /** What `xnngraph-export` made it for, such as "generate" or "classify". */
  get task(): string | undefined {
    const settings = this.blob("task.json");
    return settings && JSON.parse(new TextDecoder().decode(settings)).task;
  }

  /** Bytes that travel with the model. */
  blob(name: string): Uint8Array | undefined {
    return Scope.with((scope) => {
      const size = scope.zeros(4);
      if (call("model_read_blob", this.handle, scope.name(name), 0, 0, size) !== 0) return undefined;
      const buffer = scope.zeros(word(size));
      check("model_read_blob", this.handle, scope.name(name), buffer, word(size), size);
      return bytesAt(buffer, word(size)).slice();
    });
  }

  /** @internal Makes a session or a task, and the function that ends it. */
  create(kind: string, seed = 0): [number, (address: number) => void] {
    const [created] = Scope.with((scope) =>
      scope.results(1, `${kind}_create`, this.handle, scope.words(16, 1, seed, Math.floor(seed / 2 ** 32))));
    this.file.share();
    return [created, () => (call(`${kind}_destroy`, created), this.file.release())];
  }
}

export class Session extends Handle {
  constructor(readonly model: Model, options: { seed?: number } = {}) {
    super(...model.create("session", options.seed));
  }

  run(...inputs: Tensor[]): Tensor[] {
    if (this.model.methods.length > 1) throw new XnnGraphError("INVALID_ARGUMENT", "the model has several methods; use call()");
    return this.call(this.model.methods[0].name, ...inputs);
  }

  call(name: string, ...inputs: Tensor[]): Tensor[] {
    const index = this.model.methods.findIndex((method) => method.name === name);
    const method = this.model.methods[index];
    if (!method) throw new XnnGraphError("INVALID_ARGUMENT", `the model has no method ${name}`);
    if (inputs.length !== method.inputs.length) {
      throw new XnnGraphError("INVALID_ARGUMENT", `the model takes ${method.inputs.length} inputs, not ${inputs.length}`);
    }
    check("session_select_method", this.handle, index);
    inputs.forEach((input, i) => this.setInput(i, method.inputs[i], input));
    check("session_run", this.handle);
    return method.outputs.map((_, i) => this.output(i));
  }

  /** Clears the state, such as a KV cache. */
  reset(): void {
    check("session_reset", this.handle);
  }

  private setInput(index: number, port: Port, { data, shape }: Tensor): void {
    const array = ARRAYS[port.dtype];
    if (!(data instanceof array)) throw new XnnGraphError("INVALID_ARGUMENT", `input "${port.name}" takes a ${array.name}`);
    Scope.with((scope) => {
      const shapeAt = scope.bytes(BigInt64Array.from(shape, BigInt));
      const tensor = scope.words(DTYPES.indexOf(port.dtype), shape.length, shapeAt, scope.bytes(data), data.byteLength);
      check("session_set_input", this.handle, index, tensor);
    });
  }

  private output(index: number): Tensor {
    return Scope.with((scope) => {
      const tensor = scope.zeros(20);
      check("session_output", this.handle, index, tensor);
      const [dtype, rank, shape, data, bytes] = words(tensor, 5);
      return { data: new ARRAYS[DTYPES[dtype]](bytesAt(data, bytes).slice().buffer), shape: sizes(shape, rank) };
    });
  }
}
