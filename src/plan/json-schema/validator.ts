/** Runs Ajv with a limit on its work, with exact numbers, and with corrections where its verdicts are wrong. */
import {
  _,
  Ajv2020,
  type CodeKeywordDefinition,
  type ErrorObject,
  type KeywordCxt,
  MissingRefError,
  Name,
  type ValidateFunction,
} from 'ajv/dist/2020.js';
import { fullFormats } from 'ajv-formats/dist/formats.js';
import { canonicalJson } from '../../common/json/canonical.ts';
import { ExactNumber, type Json, type JsonObject } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import { compilePattern } from '../pattern.ts';
import { type JsonNumber, NUMERIC_KEYWORDS, readNumber, toDouble } from './numbers.ts';
import { BadSchema, LIMIT_TEXTS, METER, ONE_OF_TEXTS, type PreparedSchema } from './prepare.ts';

export class TooCostly extends Error {}

type Place = { parentData?: object; parentDataProperty?: string | number };

// The library's own `url` pattern backtracks.
const FORMATS = { ...fullFormats, url: (text: string) => /^(?:https?|ftp):\/\/\S+$/i.test(text) && URL.canParse(text) };

/** Dividing very long numbers takes more than linear time. */
const numberCost = (number: JsonNumber) => (typeof number === 'number' ? 0 : (number.text.length / 2) ** 1.25);

let metaValidator: Ajv2020 | undefined;

export function assertWellFormed(schema: JsonObject | boolean): void {
  metaValidator ??= new Ajv2020({ validateFormats: false, code: { optimize: false } });
  if (metaValidator.validateSchema(schema)) return;
  const { instancePath = '', message, params } = metaValidator.errors?.[0] ?? {};
  const choices = params?.allowedValues ? `: ${params.allowedValues.join(', ')}` : '';
  throw new BadSchema(`${quote(instancePath.slice(1))} ${message}${choices}`);
}

/** A prepared schema, compiled so that it stops when its steps are spent. */
export class Validator {
  private readonly validate: ValidateFunction;
  private steps = 0;
  /** The containers that were copied to turn their exact numbers into doubles, and what they were copied from. */
  private readonly originals = new Map<unknown, Json>();
  private root: Json = null;

  constructor({ schema, tracksEvaluated }: PreparedSchema, allErrors: boolean) {
    const ajv = this.createAjv(allErrors);
    correctListKeywords(ajv);
    // Ajv records what was evaluated even where nothing reads that, and can throw while doing so.
    if (tracksEvaluated) correctEvaluated(ajv);
    else ajv.opts.unevaluated = false;
    try {
      this.validate = ajv.compile(schema);
    } catch (error) {
      if (error instanceof RangeError) throw new BadSchema('it nests too deeply, or has a $ref that loops');
      if (!(error instanceof MissingRefError)) throw new BadSchema((error as Error).message.slice(0, 300));
      throw new BadSchema(`the $ref ${quote(error.missingRef)} points to nothing inside it; put the target in $defs`);
    }
  }

  errorsIn(value: Json, steps: number): ErrorObject[] {
    this.steps = steps;
    this.root = value;
    try {
      return this.validate(this.withDoubles(value)) ? [] : (this.validate.errors ?? []);
    } catch (error) {
      throw error instanceof RangeError ? new TooCostly() : error;
    } finally {
      this.validate.errors = null;
      this.originals.clear();
      this.root = null;
    }
  }

  private spend(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new TooCostly();
  }

  private withDoubles(value: Json): Json {
    if (typeof value !== 'object' || value === null) return value;
    if (value instanceof ExactNumber) return toDouble(value);
    const members = value as JsonObject;
    let copy: JsonObject | undefined;
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      const converted = this.withDoubles(members[key] as Json);
      if (converted === members[key]) continue;
      copy ??= (Array.isArray(value) ? value.slice() : { ...value }) as JsonObject;
      copy[key] = converted;
    }
    if (copy) this.originals.set(copy, value);
    return copy ?? value;
  }

  /** The value that Ajv's `data` stands for, with the digits that were sent. */
  private asSent(data: Json, parent: object | undefined, key: string | number = ''): Json {
    if (typeof data !== 'number') return this.originals.get(data) ?? data;
    if (parent === undefined) return this.root;
    return (this.originals.get(parent) as JsonObject | undefined)?.[key] ?? data;
  }

  /** Equality is decided on the digits as sent: two 64-bit ids may share a double. */
  private textOf(data: Json, { parentData, parentDataProperty }: Place): string {
    const text = canonicalJson(this.asSent(data, parentData, parentDataProperty));
    this.spend(8 + text.length * (typeof data === 'object' ? 3 : 0.125));
    return text;
  }

  /** Charges for one subschema. Errors count too: failed branches collect them, and Ajv copies them at each `$ref`. */
  private meter(data: Json, steps: number, scans: boolean, errors: number): void {
    this.spend(steps + errors / 4);
    if (!scans || data === null) return;
    if (typeof data === 'string') this.spend(data.length / 8);
    else if (Array.isArray(data)) this.spend(data.length / 2);
    else if (typeof data === 'object') {
      const count = Object.keys(data).length;
      this.spend(count * (count > 100 ? 16 : 1));
    }
  }

  private pattern(source: string) {
    const pattern = compilePattern(source, 'ecma');
    const test = (text: string) => {
      this.spend(pattern.matchCost(text));
      return pattern.test(text);
    };
    return { test, toString: () => source };
  }

  /** Replaces Ajv's numeric keywords, which use doubles and so find that 19.99 is no multiple of 0.01. */
  private addNumericKeywords(ajv: Ajv2020): void {
    for (const [keyword, { relation, holds }] of Object.entries(NUMERIC_KEYWORDS)) {
      ajv.removeKeyword(keyword).addKeyword({
        keyword,
        type: 'number',
        schemaType: 'number',
        error: { message: ({ parentSchema }) => `must be ${relation} ${parentSchema?.[LIMIT_TEXTS][keyword]}` },
        code: (context) => {
          const { gen, data, parentSchema, it } = context;
          const limit = readNumber(parentSchema[LIMIT_TEXTS][keyword]);
          const check = (double: number, parent?: object, key?: string | number) => {
            const value = this.asSent(double, parent, key) as JsonNumber;
            this.spend(numberCost(value) + numberCost(limit) + (keyword === 'multipleOf' ? 2 : 0));
            return holds(value, limit);
          };
          context.pass(
            _`${gen.scopeValue('func', { ref: check })}(${data}, ${it.parentData}, ${it.parentDataProperty})`,
          );
        },
      });
    }
  }

  private createAjv(allErrors: boolean): Ajv2020 {
    const ajv = new Ajv2020({
      allErrors,
      strict: false,
      logger: false,
      meta: false,
      validateSchema: false,
      ownProperties: true,
      inlineRefs: false,
      verbose: true,
      loopRequired: 10,
      code: { optimize: false, regExp: Object.assign((source: string) => this.pattern(source), { code: 're2' }) },
    });
    const meter = this.meter.bind(this);
    ajv.addKeyword({
      keyword: METER,
      before: '$dynamicAnchor',
      code: ({ gen, data, schema: [steps, scans] }) => {
        gen.code(_`${gen.scopeValue('func', { ref: meter })}(${data}, ${steps}, ${scans}, ${new Name('errors')})`);
      },
    });
    ajv.addKeyword({
      keyword: ONE_OF_TEXTS,
      errors: false,
      compile: (texts: string[]) => {
        const allowed = new Set(texts);
        return (data, place) => allowed.has(this.textOf(data, place ?? {}));
      },
    });
    this.addNumericKeywords(ajv);
    // Ajv's `uniqueItems` compares every pair, which takes quadratic time.
    ajv.removeKeyword('uniqueItems').addKeyword({
      keyword: 'uniqueItems',
      type: 'array',
      errors: false,
      error: { message: 'must not hold the same value twice' },
      validate: (isRequired: boolean, list: Json[]) => {
        const textAt = (element: Json, index: number) =>
          this.textOf(element, { parentData: list, parentDataProperty: index });
        return !isRequired || new Set(list.map(textAt)).size === list.length;
      },
    });
    for (const [name, format] of Object.entries(FORMATS)) {
      const check = typeof format === 'object' && 'validate' in format ? format.validate : format;
      if (typeof format === 'object' && 'type' in format && format.type === 'number') ajv.addFormat(name, format);
      else if (check instanceof RegExp || typeof check === 'function') {
        ajv.addFormat(name, (text) => {
          this.spend(15 + text.length * (name === 'regex' ? 500 : 1));
          return check instanceof RegExp ? check.test(text) : (check as (text: string) => boolean)(text);
        });
      }
    }
    return ajv;
  }
}

/** Changes the code that Ajv generates for a keyword, which keeps its place in the order of keywords. */
function wrap(ajv: Ajv2020, keyword: string, wrapper: (context: KeywordCxt, original: () => void) => void): void {
  const definition = ajv.getKeyword(keyword) as CodeKeywordDefinition;
  const { code } = definition;
  definition.code = (context, ruleType) => wrapper(context, () => code(context, ruleType));
}

function correctListKeywords(ajv: Ajv2020): void {
  // For a list that is shorter than the prefix, Ajv skips the keywords that follow, such as `contains`.
  wrap(ajv, 'prefixItems', ({ gen }, original) => gen.block(original));

  // Within a loop, an empty list gets the verdict of the list before it.
  wrap(ajv, 'contains', (context, original) => {
    original();
    if (context.parentSchema.minContains !== 0) context.fail(_`${context.data}.length === 0`);
  });
}

/** Corrects Ajv's record of which properties and items were evaluated, which the `unevaluated…` keywords read. */
function correctEvaluated(ajv: Ajv2020): void {
  // Ajv starts the record inside the first branch that adds to it, and so loses it if that branch is not taken.
  wrap(ajv, METER, ({ gen, it }, original) => {
    it.props = gen.var('props', _`Object.create(null)`);
    it.items = gen.var('items', 0);
    original();
  });

  // Ajv writes "all items" as `true`, and then compares that with the length.
  wrap(ajv, 'unevaluatedItems', ({ gen, it: { items } }, original) => {
    if (items instanceof Name) gen.if(_`${items} === true`, () => gen.assign(items, _`Infinity`));
    original();
  });

  // Ajv counts what a failing `if` has evaluated, and skips an `if` that has neither `then` nor `else`.
  ajv.removeKeyword('if').addKeyword({
    keyword: 'if',
    trackErrors: true,
    code(context) {
      const { gen, parentSchema } = context;
      const holds = gen.name('holds');
      const condition = { keyword: 'if', compositeRule: true, createErrors: false, allErrors: false } as const;
      context.mergeValidEvaluated(context.subschema(condition, holds), holds);
      context.reset();
      const apply = (keyword: string) => () => {
        const valid = gen.name('valid');
        if (keyword in parentSchema) context.mergeValidEvaluated(context.subschema({ keyword }, valid), valid);
      };
      gen.if(holds, apply('then'), apply('else'));
    },
  });
}
