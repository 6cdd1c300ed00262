/** What `params` and `results` mean in one pipeline, and the callbacks that read them. */
import type { Json, JsonObject } from '../../common/json/exact.ts';
import { didYouMean, quote } from '../../common/text/suggest.ts';
import { embed, member, ref, type Term, termOf, toTemplate, variable } from './expressions.ts';

/** A literal, or a callback that takes a scope. The builder's signatures have checked its types. */
export type ValueOrCallback = unknown;
/** The variables that exist only in some places. */
export type Local = 'item' | 'index' | 'error';

const RESULTS = variable('results');
const PARAMS = variable('params');

export class Names {
  /** The results that this pipeline makes. */
  readonly own = new Set<string>();
  /** The results that steps make, in order. The rest of `own` are values from `assign`. */
  readonly steps: string[] = [];
  /** Raw items may make results of any name. */
  hasRawItems = false;
  private readonly parentVariables = new Map<string, Json>();
  private readonly parentResults = new Map<string, Json>();

  /** A parallel branch that runs as a child pipeline has a `parent`. What it reads there becomes its params. */
  constructor(private readonly parent?: Names) {}

  addStep(name: string): void {
    if (this.has(name)) throw new TypeError(`There is already a result named ${quote(name)}.`);
    this.own.add(name);
    this.steps.push(name);
  }

  addVariable(name: string): void {
    if (this.parent?.has(name)) {
      throw new TypeError(`A parallel branch cannot change ${quote(name)}, which was made outside it.`);
    }
    this.own.add(name);
  }

  has(name: string): boolean {
    return this.own.has(name) || (this.parent?.has(name) ?? false);
  }

  /** The `input` that starts this pipeline as a child. */
  get childInput(): JsonObject {
    const results = this.parentResults.size > 0 && { results: Object.fromEntries(this.parentResults) };
    return { ...Object.fromEntries(this.parentVariables), ...results };
  }

  template(given: ValueOrCallback, locals: readonly Local[] = []): Json {
    const value = this.call(given, locals);
    if (value === undefined)
      throw new TypeError('A callback returned nothing. An object needs brackets: () => ({ … }).');
    return toTemplate(value);
  }

  /** For a field of the plan that takes text, such as a duration or a key. */
  text(given: ValueOrCallback, locals: readonly Local[] = []): string {
    return String(this.template(given, locals));
  }

  term(given: ValueOrCallback): Term {
    const term = termOf(this.call(given, []));
    if (term) return term;
    throw new TypeError('The callback must return a reference, or an operation on one, such as eq(params.kind, "a").');
  }

  call(given: ValueOrCallback, locals: readonly Local[]): unknown {
    if (typeof given !== 'function') return given;
    const root = (name: 'params' | 'pipeline') => ref(this.root(name));
    return given({
      get params() {
        return root('params');
      },
      get pipeline() {
        return root('pipeline');
      },
      results: new Proxy(
        {},
        { get: (_, key) => (typeof key === 'string' ? ref(this.result(key)) : undefined), ownKeys },
      ),
      ...Object.fromEntries(locals.map((local) => [local, ref(variable(local))])),
    });
  }

  private root(name: 'params' | 'pipeline'): Term {
    if (!this.parent) return variable(name);
    this.parentVariables.set(name, embed(this.parent.root(name)));
    return member(PARAMS, name);
  }

  private result(name: string, lenient = false): Term {
    if (this.own.has(name) || this.hasRawItems) return member(RESULTS, name, lenient);
    if (!this.parent) {
      throw new TypeError(`No earlier step makes the result ${quote(name)}.${didYouMean(name, this.own)}`);
    }
    this.parentResults.set(name, embed(this.parent.result(name, true)));
    return member(member(PARAMS, 'results'), name);
  }
}

function ownKeys(): never {
  throw new TypeError('`results` cannot be passed or spread as a whole. Name the ones that are needed.');
}

/** A result of the pipeline that is being built. */
export const resultTerm = (name: string) => member(RESULTS, name);
