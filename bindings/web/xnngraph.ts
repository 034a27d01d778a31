export { XnnGraphError } from "./native.js";
export * from "./runtime.js";
export * from "./tasks.js";
