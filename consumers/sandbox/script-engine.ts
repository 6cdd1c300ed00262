import { randomUUID } from 'node:crypto';
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSSyncVariant, Scope } from 'quickjs-emscripten-core';
import { ExactNumber, parseJson } from 'shiftline/client';
import { type Engine, type Evaluation, PAGE_BYTES, type Verdict, wasm } from './types.ts';

const STACK_BYTES = 256 * 1024;
/** Stands in for an exact number's digits in JSON text. */
const MARK = `${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}([\\d.eE+-]+)"`, 'g');

/** Runs inside QuickJS. */
const HARNESS = `async (program, text, mark) => {
  class ExactNumber {
    constructor(text) { this.text = text; Object.freeze(this); }
    toString() { return this.text; }
    toNumber() { return Number(this.text); }
    toJSON() { return this.text; }
    valueOf() { throw new TypeError('This number would be rounded. Use its text, or toNumber() to accept the rounding'); }
  }
  const exact = (digits) => (/^-?\\d+$/.test(digits) ? BigInt(digits) : new ExactNumber(digits));
  const read = (key, value) => (typeof value === 'string' && value.startsWith(mark) ? exact(value.slice(mark.length)) : value);
  function print(key, value) {
    if (typeof value === 'bigint' || this[key] instanceof ExactNumber) return mark + value;
    const isLost = (typeof value === 'number' && !Number.isFinite(value)) || value instanceof Map || value instanceof Set;
    if (isLost) throw new TypeError('JSON cannot hold ' + value + (key ? ', at "' + key + '"' : ''));
    return value;
  }
  const { stringify } = JSON;
  return stringify(await program(JSON.parse(text, text.includes(mark) ? read : undefined)), print) ?? 'null';
}`;

/** Marks the numbers that a double would alter. */
function withMarks(input: string): string {
  return JSON.stringify(parseJson(input, 'value'), function (key, printed) {
    return this[key] instanceof ExactNumber ? MARK + printed : printed;
  });
}

export async function load(memoryBytes: number): Promise<Engine> {
  // All of it at once: the bindings lose their view of memory that grows during a call. Untouched pages cost nothing.
  const pages = memoryBytes / PAGE_BYTES;
  const memory = new wasm.Memory({ initial: pages, maximum: pages });
  const variant = (await import('@jitl/quickjs-wasmfile-release-sync')).default as unknown as QuickJSSyncVariant;
  const quickjs = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory: memory }));

  /** A new runtime each time: nothing that one program leaves behind reaches the next. */
  const run = ({ program, input }: Evaluation) =>
    Scope.withScope((scope): Verdict => {
      const runtime = scope.manage(quickjs.newRuntime({ maxStackSizeBytes: STACK_BYTES }));
      const context = scope.manage(runtime.newContext());
      const failure = (thrown: unknown): Verdict => {
        const { name, message, stack } = Object(thrown);
        const line = /program:(\d+)/.exec(stack)?.[1];
        const cause = message === undefined ? `It threw ${JSON.stringify(thrown)}` : `${name ?? 'Error'}: ${message}`;
        return { code: 'SCRIPT_ERROR', message: line ? `${cause} (line ${line})` : cause };
      };

      const compiled = scope.manage(
        context.evalCode(`(async function (input) {'use strict'; ${program}\n})`, 'program', { type: 'global' }),
      );
      if (compiled.error) return failure(context.dump(compiled.error));
      const harness = scope.manage(context.unwrapResult(context.evalCode(HARNESS)));
      const texts = [withMarks(input), MARK].map((text) => scope.manage(context.newString(text)));
      const promise = scope.manage(
        context.unwrapResult(context.callFunction(harness, context.undefined, compiled.value, ...texts)),
      );
      scope.manage(runtime.executePendingJobs());
      const state = context.getPromiseState(promise);
      if (state.type === 'pending')
        return { code: 'SCRIPT_ERROR', message: 'The program waits for something that never comes.' };
      if (state.type === 'rejected') return failure(context.dump(scope.manage(state.error)));
      return { output: context.getString(scope.manage(state.value)).replace(MARKED, '$1') };
    });
  return { memory, run };
}
