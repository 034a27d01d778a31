// Calls to the C API, and the memory that they share with it. layout.cc checks the offsets that the callers use.

import instantiate, { Library } from "./xnngraph_wasm.js";

const CODES = [
  "OK", "INVALID_ARGUMENT", "INVALID_MODEL", "UNSUPPORTED", "IO_ERROR", "OUT_OF_MEMORY", "NEEDS_RESET", "INTERNAL_ERROR",
  "CANCELLED",
] as const;

export class XnnGraphError extends Error {
  readonly name = "XnnGraphError";
  constructor(readonly code: typeof CODES[number], message: string) {
    super(message);
  }
}

let library: Library;
let loading: Promise<Library> | undefined;

export async function start(): Promise<void> {
  library = await (loading ??= instantiate());
}

/** A function's result, which may be an address past 2 GB. */
export function call(name: string, ...values: number[]): number {
  return library[`_xnng_${name}`](...values) >>> 0;
}

/** Calls a function that returns a status. */
export function check(name: string, ...values: number[]): void {
  const status = call(name, ...values);
  if (status === 0) return;
  const isTask = !/^(model|session)_/.test(name);
  throw new XnnGraphError(CODES[status], text(call(isTask ? "tasks_last_error" : "last_error")));
}

// Memory moves when it grows, so no view is kept.
export const memory = () => new DataView(library.HEAPU8.buffer);
export const bytesAt = (address: number, count: number) => library.HEAPU8.subarray(address, address + count);
export const word = (address: number) => memory().getUint32(address, true);
export const double = (address: number) => memory().getFloat64(address, true);
export const words = (address: number, count: number) => Array.from({ length: count }, (_, i) => word(address + 4 * i));

export function sizes(address: number, count: number): number[] {
  return Array.from({ length: count }, (_, i) => Number(memory().getBigInt64(address + 8 * i, true)));
}

export function text(address: number, count = library.HEAPU8.indexOf(0, address) - address): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytesAt(address, count));
}

export function allocate(count: number): number {
  const address = count < 2 ** 32 ? library._malloc(Math.max(count, 1)) >>> 0 : 0;
  if (address === 0) throw new XnnGraphError("OUT_OF_MEMORY", `cannot allocate ${count} bytes; WebAssembly has 4 GB in all`);
  return address;
}

export const free = (address: number) => void library._free(address);

/** Memory for the arguments of a call. */
export class Scope {
  private readonly blocks: number[] = [];

  static with<T>(work: (scope: Scope) => T): T {
    const scope = new Scope();
    try {
      return work(scope);
    } finally {
      scope.blocks.forEach(free);
    }
  }

  zeros(count: number): number {
    const address = allocate(count);
    this.blocks.push(address);
    bytesAt(address, count).fill(0);
    return address;
  }

  /** With a null byte after them. */
  bytes(data: ArrayBufferView): number {
    const address = this.zeros(data.byteLength + 1);
    bytesAt(address, data.byteLength).set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
    return address;
  }

  words(...values: number[]): number {
    return this.bytes(Uint32Array.from(values));
  }

  /** Its address and size. */
  text(value: string): [number, number] {
    const encoded = new TextEncoder().encode(value);
    return [this.bytes(encoded), encoded.length];
  }

  /** One that ends at its first null byte; or null. */
  name(value?: string): number {
    if (value?.includes("\0")) throw new XnnGraphError("INVALID_ARGUMENT", "a name or an option holds a null character");
    return value === undefined ? 0 : this.text(value)[0];
  }

  /** Calls a function whose last `count` arguments are results, of a word each. */
  results(count: number, name: string, ...values: number[]): number[] {
    const address = this.zeros(4 * count);
    check(name, ...values, ...Array.from({ length: count }, (_, i) => address + 4 * i));
    return words(address, count);
  }
}

/** Owns native memory until it is closed. */
export abstract class Handle {
  /** @internal */
  protected constructor(private address: number, private readonly release: (address: number) => void) {}

  /** @internal */
  get handle(): number {
    if (this.address === 0) throw new XnnGraphError("INVALID_ARGUMENT", "it has been closed");
    return this.address;
  }

  close(): void {
    if (this.address !== 0) this.release(this.address);
    this.address = 0;
  }
}
