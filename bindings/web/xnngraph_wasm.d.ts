// What Emscripten generates.
export type Library = { HEAPU8: Uint8Array } & Record<`_${string}`, (...values: number[]) => number>;
export default function instantiate(): Promise<Library>;
