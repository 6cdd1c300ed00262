/** What the compiler knows about the values in a plan. Nothing here exists at run time. */
import type { z } from 'zod';
import type { ExactNumber } from '../../common/json/exact.ts';
import type { Failure } from '../../common/model/fields.ts';
import type { TaskDefinition } from '../task.ts';

declare const TYPE: unique symbol;

/** A value that is known only once a pipeline runs. */
export interface Expr<Value> {
  readonly [TYPE]: Value;
}

/** An `Expr` whose fields can be read. Whatever lies inside a value that may be null may be missing. */
export type Ref<Value> = Expr<Value> & Fields<NonNullable<Value>, Value extends null | undefined ? undefined : never>;

// The first ten indexes are listed, so that `noUncheckedIndexedAccess` does not add `| undefined` to `list[0]`.
type Elements<Element> = Readonly<Record<0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9, Element> & Record<number, Element>>;

type Fields<Value, Missing> = [Value] extends [readonly (infer Element)[]]
  ? Elements<Ref<Element | Missing>>
  : [Value] extends [object]
    ? { readonly [Key in keyof Value]-?: Ref<Value[Key] | Missing> }
    : unknown;

/** The value itself, an `Expr` of it, or a mix of the two. */
export type Input<Value> = unknown extends Value ? unknown : Expr<Value> | Literal<Value>;
type Literal<Value> = Value extends object
  ? Value extends ListOnly<Value>
    ? readonly Input<FieldOf<Value, number>>[]
    : { readonly [Key in keyof Value]: Input<Value[Key]> }
  : Value;

/** Lists that are not tuples. A mapped type would expand a recursive one, such as JSON's, for ever. */
type ListOnly<Value> = Value extends readonly unknown[]
  ? number extends Value['length']
    ? readonly unknown[]
    : never
  : never;

/** What a mix of literals and `Expr`s will be in a running pipeline. */
export type Resolved<Given> =
  Given extends Expr<infer Value>
    ? Value
    : Given extends Date
      ? string
      : Given extends ExactNumber
        ? Given
        : Given extends ListOnly<Given>
          ? Resolved<FieldOf<Given, number>>[]
          : Given extends object
            ? { -readonly [Key in keyof Given]: Resolved<Given[Key]> }
            : Given;

/**
 * `Given`, or a sentence that says what is wrong with it. TypeScript lets a callback return extra fields, so a
 * misspelt optional one would otherwise pass.
 */
export type Checked<Given, Wanted = unknown> = [Input<Wanted>] extends [Given]
  ? Given // Inference fell back to the constraint, so the types differ, and the compiler's own error is clearer.
  : [Mistakes<Given, Wanted, 'value'>] extends [never]
    ? Given
    : Mistakes<Given, Wanted, 'value'>;

// Checking stops at this depth, or a recursive type would be followed for ever.
type MaxDepth = `${string}.${string}.${string}.${string}.${string}.${string}.${string}`;
type KeysOf<Union> = unknown extends Union ? string : Union extends object ? keyof Union : never;
type FieldOf<Union, Key> = unknown extends Union ? unknown : Union extends object ? Union[Key & keyof Union] : never;

// Without `strictNullChecks` every type admits `undefined`, so every value would seem to be missing.
type ChecksNulls = undefined extends string ? false : true;

type Mistakes<Given, Wanted, Path extends string> = Path extends MaxDepth
  ? never
  : Given extends Expr<infer Value>
    ? unknown extends Value
      ? never
      : [undefined, true] extends [Value, ChecksNulls]
        ? `${Path} may be missing: wrap it in orElse()`
        : never
    : Given extends readonly (infer Element)[]
      ? Mistakes<Element, FieldOf<Wanted, number>, `${Path}.0`>
      : Given extends object
        ? {
            [Key in keyof Given & string]: Key extends KeysOf<Wanted>
              ? Mistakes<Given[Key], FieldOf<Wanted, Key>, `${Path}.${Key}`>
              : Given[Key] extends undefined
                ? never
                : `${Path}.${Key} is not a field of this input`;
          }[keyof Given & string]
        : never;

/** What a callback may refer to. */
export interface Scope<Params, Results> {
  params: Ref<Params>;
  results: { readonly [Name in keyof Results]: Ref<Results[Name]> };
  pipeline: Ref<{ id: string; planName: string; correlationId: string | null; idempotencyKey: string | null }>;
}

export interface ElementScope<Element> {
  item: Ref<Element>;
  index: Ref<number>;
}

export interface FailureScope {
  error: Ref<Failure>;
}

/** A literal, or a callback that builds the value from references. */
export type Computed<Within, Value> = Value | ((scope: Within) => Input<Value>);
export type Guard<Within> = (scope: Within) => Expr<boolean>;

/** The results after branches rejoin. A result that some branch does not make may be undefined. */
export type After<Before, Routes> = Before & {
  [Name in Exclude<NamesOn<Routes>, keyof Before>]: ValueOn<Routes, Name>;
};
type NamesOn<Route> = Route extends unknown ? keyof Route : never;
type ValueOn<Route, Name> = Route extends unknown ? (Name extends keyof Route ? Route[Name] : undefined) : never;

export type MaybeMissing<Results> = { [Name in keyof Results]: Results[Name] | undefined };
export type Assignable<Results> = { [Name in keyof Results]?: Input<Results[Name]> } & Record<string, unknown>;

/** A handler's return value, once it has been through JSON. */
export type Returned<Output> = Stored<Awaited<Output>>;
// biome-ignore lint/suspicious/noConfusingVoidType: a handler that returns nothing has this type.
type Stored<Value> = Value extends undefined | void ? null : Resolved<Value>;

/** Inferring a parameter from a union of functions gives the intersection. */
type Common<Functions> = [Functions] extends [(each: infer All) => void] ? All : never;
export type CommonInput<Tasks> = Common<{ [Key in keyof Tasks]: (each: InputOf<Tasks[Key]>) => void }[keyof Tasks]>;
export type AllResults<Branches> = Common<
  {
    [Key in keyof Branches]: (
      each: Branches[Key] extends (flow: never) => infer Built ? ResultsOf<Built> : never,
    ) => void;
  }[keyof Branches]
>;

/** How a plan's types are read back from it. */
export interface PlanTypes<Params, Output> {
  readonly '~plan': { params: Params; output: Output };
}
export interface FlowTypes<Results, Ends> {
  readonly '~flow': { results: Results; ends: Ends };
}

/** What a step can run: a task, or a child plan. */
export type Target = TaskDefinition | PlanTypes<unknown, unknown>;

export type InputOf<Of> =
  Of extends PlanTypes<infer Params, unknown>
    ? Params
    : Of extends TaskDefinition
      ? z.input<NonNullable<Of['input']>>
      : never;
export type OutputOf<Of> =
  Of extends PlanTypes<unknown, infer Output>
    ? Output
    : Of extends TaskDefinition
      ? z.output<NonNullable<Of['output']>>
      : never;

/** The results after a branch; `never` for one that ends the pipeline. */
export type ResultsOf<Branch> = Branch extends FlowTypes<infer Results, unknown> ? Results : never;
/** The outputs with which a branch may end the pipeline. */
export type EndsOf<Branch> = Branch extends FlowTypes<unknown, infer Ends> ? Ends : OutputOf<Branch>;
