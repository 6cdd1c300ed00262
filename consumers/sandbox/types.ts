export type Language = 'jq' | 'script';

export interface Setup {
  language: Language;
  memoryBytes: number;
}

/** `input` is JSON text. */
export interface Evaluation {
  program: string;
  input: string;
}

/** JSON text, or a failure. */
export type Verdict =
  | { output: string; code?: undefined }
  | { code: 'SCRIPT_ERROR' | 'MEMORY_LIMIT' | 'TIME_LIMIT' | 'TOO_LARGE'; message: string };

/** `isSpent`: the worker's memory has grown or is damaged, and the next evaluation must not inherit that. */
export type Answer = Verdict & { isSpent: boolean };

export interface Engine {
  run(evaluation: Evaluation): Verdict;
  memory: { readonly buffer: ArrayBuffer; grow(pages: number): number };
}

export const PAGE_BYTES = 65_536;

/** The little of the platform's WebAssembly that is used here. Its types come only with the browser's. */
export const wasm = (
  globalThis as unknown as {
    WebAssembly: {
      Memory: new (limits: { initial: number; maximum: number }) => Engine['memory'];
      instantiate(bytes: Uint8Array, imports: unknown): Promise<{ instance: { exports: object }; module: object }>;
    };
  }
).WebAssembly;
