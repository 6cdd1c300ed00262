/** The fluent builder. Each method returns a new builder, whose type knows the results so far. */
import type { z } from 'zod';
import type { Failure } from '../../common/model/fields.ts';
import type { TaskDefinition } from '../task.ts';
import type { Part } from './graph.ts';
import * as control from './parts/control.ts';
import { destinationOf, emitPart, type Step, type StepOptions, stepPart } from './parts/steps.ts';
import * as waits from './parts/waits.ts';
import { type Chain, Plan, type PlanOptions, partsOf } from './plan.ts';
import { TaskMethods } from './task-methods.ts';
import type * as T from './types.ts';

/** Adds a branch's steps to the builder that it is given, and returns the result. */
export type Branch<Params, Results, Built> = (flow: Flow<Params, Results, never>) => Built;

const extend = (before: Chain, last: Part): Chain => ({ options: before.options, before, last });
const replaceLast = (chain: Chain, last: Part): Chain => ({ ...chain, last });

function partsIn({ options }: Chain, branch: (flow: never) => unknown): Part[] {
  const built = branch(new Flow({ options }) as never);
  if (!(built instanceof Plan)) throw new TypeError('A branch must return its builder: (flow) => flow.step(…).');
  return partsOf(built.chain);
}

/** Starts a plan. */
export function plan<Params extends z.ZodType = z.ZodType<Record<string, unknown>, Record<string, unknown>>>(
  name: string,
  options: PlanOptions<Params> = {},
): Flow<z.input<Params>, Record<never, never>, never> {
  return new Flow({ options: { ...options, name } });
}

/** `Ends` are the outputs with which an earlier branch may have ended the pipeline. */
export class Flow<Params, Results, Ends> extends TaskMethods<Params, Results, Ends> {
  declare readonly '~flow': { results: Results; ends: Ends };

  /** Emits an event, and goes on. Without `data`, it carries the params that are not sensitive. */
  emit<Given>(
    event: string,
    data?: (scope: T.Scope<Params, Results>) => T.Checked<Given>,
  ): Flow<Params, Results, Ends> {
    return this.add(emitPart(event, data));
  }

  /** Runs the branches side by side, and waits for them all. */
  parallel<Branches extends Record<string, Branch<Params, Results, T.FlowTypes<unknown, never>>>>(
    name: string,
    branches: Branches,
  ): Flow<Params, Results & T.AllResults<Branches>, Ends> {
    const parts = Object.entries(branches).map(([label, branch]) => ({ label, parts: partsIn(this.chain, branch) }));
    return this.add(control.parallelPart(name, parts));
  }

  /** Takes the branch if the guard holds, and `otherwise` if not. */
  when<Yes extends Plan, No extends Plan = Flow<Params, Results, never>>(
    name: string,
    guard: T.Guard<T.Scope<Params, Results>>,
    branch: Branch<Params, Results, Yes>,
    otherwise?: Branch<Params, Results, No>,
  ): Flow<Params, T.After<Results, T.ResultsOf<Yes | No>>, Ends | T.EndsOf<Yes | No>> {
    const cases = [{ guard, parts: partsIn(this.chain, branch) }];
    return this.add(control.switchPart(name, cases, otherwise ? partsIn(this.chain, otherwise) : []));
  }

  /** Takes the first `.case()` whose guard holds, or else `.otherwise()`. */
  switch(name: string): Switch<Params, Results, Ends, never> {
    return new Switch(this.chain, name, []);
  }

  /** Runs the body, and again while the guard holds. `results[name]` counts the finished rounds. */
  doWhile<Name extends string, Body extends Plan>(
    name: Name,
    body: Branch<Params, Results & Record<Name, number>, Body>,
    guard: T.Guard<T.Scope<Params, T.ResultsOf<Body>>>,
  ): Flow<Params, T.ResultsOf<Body>, Ends | T.EndsOf<Body>> {
    return this.add(control.loopPart(name, partsIn(this.chain, body), guard));
  }

  /** Waits for a duration, such as `"2d"`. */
  wait(name: string, duration: T.Computed<T.Scope<Params, Results>, string>): Flow<Params, Results, Ends> {
    return this.add(waits.timerPart(name, 'after', duration));
  }

  /** Waits until an ISO time. */
  waitUntil(name: string, time: Date | T.Computed<T.Scope<Params, Results>, string>): Flow<Params, Results, Ends> {
    return this.add(waits.timerPart(name, 'at', time));
  }

  /** Waits for a signal, whose payload is the result. */
  signal<Name extends string, Payload extends z.ZodType = z.ZodType>(
    name: Name,
    options: waits.SignalOptions<T.Scope<Params, Results>, Payload> = {},
  ): WaitStep<Params, Results, Ends, Name, z.input<Payload>> {
    return this.addWait(waits.signalWait(name, options));
  }

  /** Waits for a person to shift the pipeline. What they fill in is the result. */
  human<Name extends string, Form extends z.ZodType = z.ZodType>(
    name: Name,
    options: waits.HumanOptions<Form> = {},
  ): WaitStep<Params, Results, Ends, Name, z.input<Form>> {
    return this.addWait(waits.humanWait(name, options));
  }

  /** Keeps values in `results`. A later `.assign()` may replace them with others of the same type. */
  assign<Given extends T.Assignable<Results>>(
    name: string,
    values: (scope: T.Scope<Params, Results>) => T.Checked<Given>,
  ): Flow<Params, Results & Omit<T.Resolved<Given>, keyof Results>, Ends> {
    return this.add(control.dataPart(name, 'assign', values));
  }

  /** Adds params, which are written once. */
  set<Given extends object>(
    name: string,
    values: (scope: T.Scope<Params, Results>) => T.Checked<Given>,
  ): Flow<Params, Results, Ends> {
    return this.add(control.dataPart(name, 'set', values));
  }

  /** Makes the steps that have finished final: a later failure or cancel does not undo them. */
  commit(): Flow<Params, Results, Ends> {
    return this.add(control.commitPart);
  }

  /** Items as JSON, which lead from the state `entry` to `exit`. `Added` declares the results that they make. */
  raw<Added = unknown>(name: string, items: control.RawItems): Flow<Params, Results & Added, Ends> {
    return this.add(control.rawPart(name, items));
  }

  /** Completes the pipeline here, in a state of this name. */
  end<Given = null>(
    name: string,
    output?: (scope: T.Scope<Params, Results>) => T.Checked<Given>,
  ): Plan<Params, Ends | T.Resolved<Given>> {
    return new Plan(extend(this.chain, control.endPart(name, output ?? null)));
  }

  /** Fails the pipeline here, and undoes its steps. The error's code defaults to the state's name. */
  fail(name: string, error: T.Computed<T.Scope<Params, Results>, Partial<Failure>> = {}): Plan<Params, Ends> {
    return new Plan(extend(this.chain, control.failPart(name, error)));
  }

  /** Ends the plan, and sets the output of a pipeline that completes here. */
  output<Given>(output: (scope: T.Scope<Params, Results>) => T.Checked<Given>): Plan<Params, Ends | T.Resolved<Given>> {
    return new Plan(extend(this.chain, control.outputPart(output)));
  }

  // These three return `never`, which fits any return type, so each public method's signature gives the real one.
  protected add(part: Part): never {
    return new Flow(extend(this.chain, part)) as never;
  }

  protected addStep(step: Step): never {
    return new TaskStep(extend(this.chain, stepPart(step)), step) as never;
  }

  private addWait(wait: waits.Wait): never {
    return new WaitStep(extend(this.chain, waits.waitPart(wait)), wait) as never;
  }
}

export type SingleStep<Params, Before, Ends, Name extends string, Result> = TaskStep<
  Params,
  Before,
  Ends,
  Name,
  Result,
  Result | null,
  T.Scope<Params, Before & Record<Name, Result | null>>
>;

/** A builder after a task step. `IfOptional` is its result after `.optional()`. `Undo` is what `.compensate()` sees. */
export class TaskStep<Params, Before, Ends, Name extends string, Result, IfOptional, Undo> extends Flow<
  Params,
  Before & Record<Name, Result>,
  Ends
> {
  constructor(
    chain: Chain,
    private readonly latest: Step,
  ) {
    super(chain);
  }

  /** The task that undoes the step. The step's own result is null there if it timed out, and may have run. */
  compensate<Task extends TaskDefinition, const Given extends T.Input<T.InputOf<Task>>>(
    task: Task,
    input: (scope: Undo & T.FailureScope) => T.Checked<Given, T.InputOf<Task>>,
    options?: StepOptions<Undo & T.FailureScope>,
  ): TaskStep<Params, Before, Ends, Name, Result, IfOptional, Undo> {
    if (this.latest.undo) throw new TypeError(`Step "${this.latest.name}" already has a compensation.`);
    return this.amend({ undo: { destination: destinationOf(task), input, options } });
  }

  /** Whoever started the pipeline must hold this permission. Otherwise it fails before the step, and is undone. */
  requires(permission: string): TaskStep<Params, Before, Ends, Name, Result, IfOptional, Undo> {
    if (this.latest.requires !== undefined) throw new TypeError(`Step "${this.latest.name}" already has a permission.`);
    return this.amend({ requires: permission });
  }

  /** If the task dies, its result is null and the pipeline goes on. */
  optional(): TaskStep<Params, Before, Ends, Name, IfOptional, IfOptional, Undo> {
    return this.amend({ optional: true });
  }

  /** If the task dies, takes this branch, with the error in `results[name + "Error"]`. */
  recover<Built extends Plan>(
    branch: Branch<Params, Before & Record<Name, null> & Record<`${Name}Error`, Failure>, Built>,
  ): Flow<Params, T.After<Before, (Before & Record<Name, Result>) | T.ResultsOf<Built>>, Ends | T.EndsOf<Built>> {
    return this.amend({ recovery: partsIn(this.chain, branch) });
  }

  private amend(changes: Partial<Step>): never {
    const step = { ...this.latest, ...changes };
    return new TaskStep(replaceLast(this.chain, stepPart(step)), step) as never;
  }
}

/** A builder after a step that waits for a signal or a person. */
export class WaitStep<Params, Before, Ends, Name extends string, Result> extends Flow<
  Params,
  Before & Record<Name, Result>,
  Ends
> {
  constructor(
    chain: Chain,
    private readonly latest: waits.Wait,
  ) {
    super(chain);
  }

  /** Stops waiting after this long, with a null result, and takes the branch if there is one. */
  orAfter<Built extends Plan = Flow<Params, Before & Record<Name, null>, never>>(
    duration: T.Computed<T.Scope<Params, Before>, string>,
    branch?: Branch<Params, Before & Record<Name, null>, Built>,
  ): Flow<Params, T.After<Before, (Before & Record<Name, Result>) | T.ResultsOf<Built>>, Ends | T.EndsOf<Built>> {
    const timeout = { after: duration, parts: branch ? partsIn(this.chain, branch) : [] };
    return new Flow(replaceLast(this.chain, waits.waitPart({ ...this.latest, timeout })));
  }
}

/** A switch that is still open. `Routes` are the results after each case so far. */
export class Switch<Params, Results, Ends, Routes> {
  constructor(
    private readonly chain: Chain,
    private readonly name: string,
    private readonly cases: control.Case[],
  ) {}

  case<Built extends Plan>(
    guard: T.Guard<T.Scope<Params, Results>>,
    branch: Branch<Params, Results, Built>,
  ): Switch<Params, Results, Ends | T.EndsOf<Built>, Routes | T.ResultsOf<Built>> {
    return new Switch(this.chain, this.name, [...this.cases, { guard, parts: partsIn(this.chain, branch) }]);
  }

  /** Closes the switch. With no branch, a pipeline that matches no case goes straight on. */
  otherwise<Built extends Plan = Flow<Params, Results, never>>(
    branch?: Branch<Params, Results, Built>,
  ): Flow<Params, T.After<Results, Routes | T.ResultsOf<Built>>, Ends | T.EndsOf<Built>> {
    return new Flow(
      extend(this.chain, control.switchPart(this.name, this.cases, branch ? partsIn(this.chain, branch) : [])),
    );
  }
}
