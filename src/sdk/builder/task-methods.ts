import type { z } from 'zod';
import type { Handler, TaskContext } from '../consumer/handler.ts';
import type { TaskDefinition } from '../task.ts';
import type { Flow, SingleStep, TaskStep } from './flow.ts';
import type { Part } from './graph.ts';
import {
  type ChildOptions,
  chosenDestination,
  destinationOf,
  failureHookPart,
  inlineDestination,
  type Step,
  type StepOptions,
  stepPart,
  type TransformOptions,
  transformStep,
} from './parts/steps.ts';
import { Plan } from './plan.ts';
import type * as T from './types.ts';

/** The methods of a `Flow` that start tasks or child plans. */
export abstract class TaskMethods<Params, Results, Ends> extends Plan<Params, Ends | null> {
  /** Runs a task, and waits for it. */
  step<Name extends string, Task extends TaskDefinition, const Given extends T.Input<T.InputOf<Task>>>(
    name: Name,
    task: Task,
    input: (scope: T.Scope<Params, Results>) => T.Checked<Given, T.InputOf<Task>>,
    options?: StepOptions<T.Scope<Params, Results>>,
  ): SingleStep<Params, Results, Ends, Name, T.OutputOf<Task>> {
    return this.addStep({ name, destination: destinationOf(task), input, options });
  }

  /** A step whose handler is written here. The handler's return type is the result's. */
  run<Name extends string, Given, Output>(
    name: Name,
    input: (scope: T.Scope<Params, Results>) => T.Checked<Given>,
    handler: (input: T.Resolved<Given>, context: TaskContext) => Output,
    options?: StepOptions<T.Scope<Params, Results>>,
  ): SingleStep<Params, Results, Ends, Name, T.Returned<Output>> {
    return this.addStep({ name, destination: inlineDestination(name, handler as Handler), input, options });
  }

  /** Reshapes data with a jq program, on a host that has the `jq` consumer. `Output` is not checked at run time. */
  jq<Name extends string, Given, Output = unknown>(
    name: Name,
    input: (scope: T.Scope<Params, Results>) => T.Checked<Given>,
    program: string,
    options?: TransformOptions<T.Scope<Params, Results>> & { output?: z.ZodType<Output> },
  ): SingleStep<Params, Results, Ends, Name, Output> {
    return this.addStep(transformStep('jq', name, input, program, options));
  }

  /** Runs JavaScript in the `script` consumer's sandbox. A function goes into the plan as text, without its closure. */
  script<Name extends string, Given, Output = unknown>(
    name: Name,
    input: (scope: T.Scope<Params, Results>) => T.Checked<Given>,
    program: string | ((input: T.Resolved<Given>) => Output),
    options?: TransformOptions<T.Scope<Params, Results>>,
  ): SingleStep<Params, Results, Ends, Name, T.Returned<Output>> {
    const body = typeof program === 'string' ? program : `return (${program})(input);`;
    return this.addStep(transformStep('script', name, input, body, options));
  }

  /** Runs another plan, and waits for its output. */
  child<
    Name extends string,
    Child extends T.PlanTypes<unknown, unknown>,
    const Given extends T.Input<T.InputOf<Child>>,
  >(
    name: Name,
    child: Child,
    params: (scope: T.Scope<Params, Results>) => T.Checked<Given, T.InputOf<Child>>,
    options?: ChildOptions<T.Scope<Params, Results>>,
  ): SingleStep<Params, Results, Ends, Name, T.OutputOf<Child>> {
    return this.addStep({ name, destination: destinationOf(child), input: params, options });
  }

  /** Runs the one of `tasks` whose key the data gives. The input must suit them all. */
  dynamic<
    Name extends string,
    Tasks extends Record<string, TaskDefinition>,
    const Given extends T.Input<T.CommonInput<Tasks>>,
  >(
    name: Name,
    tasks: Tasks,
    choose: (scope: T.Scope<Params, Results>) => T.Expr<NoInfer<keyof Tasks>>,
    input: (scope: T.Scope<Params, Results>) => T.Checked<Given, T.CommonInput<Tasks>>,
    options?: StepOptions<T.Scope<Params, Results>>,
  ): SingleStep<Params, Results, Ends, Name, T.OutputOf<Tasks[keyof Tasks]>> {
    return this.addStep({ name, destination: chosenDestination(tasks, choose), input, options });
  }

  /** Runs a task or a plan for each element of a list. The result is a list in the same order. */
  forEach<Name extends string, Element, Target extends T.Target, const Given extends T.Input<T.InputOf<Target>>>(
    name: Name,
    list: (scope: T.Scope<Params, Results>) => T.Expr<readonly Element[]>,
    target: Target,
    input: (scope: T.Scope<Params, Results> & T.ElementScope<Element>) => T.Checked<Given, T.InputOf<Target>>,
    options?: StepOptions<T.Scope<Params, Results> & T.ElementScope<Element>> & { maxParallel?: number },
  ): TaskStep<
    Params,
    Results,
    Ends,
    Name,
    T.OutputOf<Target>[],
    (T.OutputOf<Target> | null)[],
    T.Scope<Params, Results> & T.ElementScope<Element>
  > {
    return this.addStep({ name, list, destination: destinationOf(target), input, options });
  }

  /** Starts a task or a plan, and goes on without waiting for it. */
  send<Target extends T.Target, const Given extends T.Input<T.InputOf<Target>>>(
    name: string,
    target: Target,
    input: (scope: T.Scope<Params, Results>) => T.Checked<Given, T.InputOf<Target>>,
    options?: StepOptions<T.Scope<Params, Results>>,
  ): Flow<Params, Results, Ends> {
    return this.add(stepPart({ name, destination: destinationOf(target), input, options, detached: true }));
  }

  /** Starts a task or a plan after the pipeline has failed or been cancelled, at any step, and has been undone. */
  onFailure<Target extends T.Target, const Given extends T.Input<T.InputOf<Target>>>(
    target: Target,
    input: (scope: T.Scope<Params, T.MaybeMissing<Results>> & T.FailureScope) => T.Checked<Given, T.InputOf<Target>>,
    options?: StepOptions<T.Scope<Params, T.MaybeMissing<Results>> & T.FailureScope>,
  ): Flow<Params, Results, Ends> {
    return this.add(failureHookPart({ destination: destinationOf(target), input, options }));
  }

  protected abstract add(part: Part): never;
  protected abstract addStep(step: Step): never;
}
