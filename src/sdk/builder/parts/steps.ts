/** The parts that start tasks, child plans and events, and the actions that they compile to. */
import type { Action, Compensation } from '../../../plan/schema.ts';
import type { Handler } from '../../consumer/handler.ts';
import { type DeliveryOptions, defineTask, type TaskDefinition } from '../../task.ts';
import { escapeText, toTemplate, toTerm } from '../expressions.ts';
import type { Graph, Part } from '../graph.ts';
import type { Local, ValueOrCallback } from '../names.ts';
import type { Plan, PlanName } from '../plan.ts';
import type { Computed, Target } from '../types.ts';

export interface Step extends Call {
  name: string;
  list?: ValueOrCallback;
  optional?: true;
  detached?: true;
  requires?: string;
  undo?: Call;
  recovery?: readonly Part[];
}

export function stepPart(step: Step): Part {
  const { name, recovery, requires } = step;
  return {
    name,
    action: recovery || requires !== undefined ? undefined : (graph) => stepAction(graph, step),
    addTo(graph) {
      const state = graph.build.stateFor(name);
      graph.passThrough(state, { itemActions: [stepAction(graph, step)], requires });
      if (!recovery) return;
      if (step.optional) throw new TypeError('An optional step never fails, so there is nothing to recover from.');
      const errorName = `${name}Error`;
      graph.names.addStep(errorName);
      graph.clearInLoop([errorName]);
      graph.branch({ fromState: state, on: 'failed', assign: { [name]: null, [errorName]: '${error}' } }, recovery);
    },
  };
}

function stepAction(graph: Graph, step: Step): Action {
  const { name, list, optional, detached, undo } = step;
  const locals: Local[] = list === undefined ? [] : ['item', 'index'];
  const forEach = list === undefined ? undefined : `\${${graph.names.term(list).source}}`;
  const action = { name, ...actionOf(graph, step, locals), forEach, optional, detached };
  if (!detached) graph.names.addStep(name);
  return { ...action, compensate: undo && (actionOf(graph, undo, [...locals, 'error']) as Compensation) };
}

/** A plan's inline handlers have a queue to themselves, so that no other consumer is handed their tasks. */
export function inlineDestination(address: string, run: Handler): Destination {
  return ({ build }) => {
    const queue = `${build.planName}.steps`;
    build.handlers.push({ queue, address, run });
    return { queueName: escapeText(queue), addressName: escapeText(address) };
  };
}

export function emitPart(event: string, data: ValueOrCallback | undefined): Part {
  return {
    name: event,
    addTo(graph) {
      const state = graph.build.stateForEvent(event);
      const input = data === undefined ? undefined : graph.names.template(data);
      graph.passThrough(state, { itemActions: [{ emit: event, input }] });
    },
  };
}

export function failureHookPart(call: Call): Part {
  return {
    name: 'onFailure',
    addTo(graph) {
      if (graph.isInBranch) throw new TypeError('It applies to the whole plan: move it out of the branch.');
      const action = actionOf(graph, call, ['error']);
      graph.onFailure.push({ name: `onFailure${graph.onFailure.length + 1}`, ...action });
    },
  };
}

export interface TransformOptions<Within> extends StepOptions<Within> {
  /** The consumer's name in the host's config. Default: `jq` or `script`. */
  queue?: string;
}

/** A step whose program is part of the plan, and is run by a ready-made consumer. */
export function transformStep(
  language: 'jq' | 'script',
  name: string,
  input: (scope: never) => unknown,
  program: string,
  { queue = language, output: _typeOnly, ...options }: TransformOptions<never> & { output?: unknown } = {},
): Step {
  const destination = destinationOf(defineTask({ queue, address: 'run' }));
  return { name, destination, input: (scope: never) => ({ program, input: input(scope) }), options };
}

interface Limit<Within> {
  /** Tasks of one queue with the same key share the limit. */
  key?: Computed<Within, string | number>;
  max: number;
}

/** How this step's task is delivered. Each option overrides the one in the task's definition. */
export interface StepOptions<Within> extends Pick<DeliveryOptions, 'retry' | 'timeout' | 'runTimeout' | 'idempotent'> {
  routingKey?: Computed<Within, string | number>;
  contentType?: Computed<Within, string>;
  /** Added to those of the task's definition. */
  headers?: Computed<Within, Record<string, string | number | boolean>>;
  concurrency?: Limit<Within>;
  rate?: Limit<Within> & { per: string };
}
export type ChildOptions<Within> = Pick<StepOptions<Within>, 'timeout' | 'concurrency' | 'rate'>;

/** Where an action goes, and how it is delivered unless its step says otherwise. */
type Destination = (graph: Graph) => Action;

interface Call {
  destination: Destination;
  input: ValueOrCallback;
  options?: (StepOptions<never> & { maxParallel?: number }) | undefined;
}

export function destinationOf(target: Target): Destination {
  return (graph) => {
    if (typeof target !== 'object' || target === null) {
      throw new TypeError(`It needs a task from defineTask(), or a plan, and was given ${typeof target}.`);
    }
    if ('address' in target) return addressed(escapeText(target.queue), escapeText(target.address), target);
    const child = target as Plan | PlanName;
    if ('definition' in child) graph.build.children.add(child);
    return { plan: escapeText(child.name), planVersion: 'version' in child ? child.version : undefined };
  };
}

function addressed(queueName: string, addressName: string, { delivery }: TaskDefinition): Action {
  const { exchange, routingKey, headers, contentType } = delivery;
  const literals = toTemplate({ routingKey, headers, contentType }) as Action;
  return {
    queueName: exchange ? undefined : queueName,
    addressName: addressName || undefined,
    ...delivery,
    ...literals,
  };
}

/** The pipeline's data only picks a key from a table, so it can never send a task to an arbitrary queue or address. */
export function chosenDestination(tasks: Record<string, TaskDefinition>, choose: ValueOrCallback): Destination {
  return (graph) => {
    const [first, ...others] = Object.values(tasks);
    if (!first) throw new TypeError('It needs at least one task to choose from.');
    if (others.some(({ delivery }) => JSON.stringify(delivery) !== JSON.stringify(first.delivery))) {
      throw new TypeError('Its tasks differ in how they are delivered (retry, timeouts, limits). Use .switch().');
    }
    const key = graph.names.term(choose).source;
    const lookUp = (field: 'queue' | 'address') => {
      const table = Object.fromEntries(Object.entries(tasks).map(([name, task]) => [name, task[field]]));
      return `\${${toTerm(table).source}[${key}]}`;
    };
    const sharesQueue = others.every(({ queue }) => queue === first.queue);
    if (!sharesQueue && !first.delivery.exchange) for (const { queue } of Object.values(tasks)) graph.queues.add(queue);
    const queueName = sharesQueue ? escapeText(first.queue) : lookUp('queue');
    return addressed(queueName, first.address && lookUp('address'), first);
  };
}

function actionOf(graph: Graph, { destination, input, options = {} }: Call, locals: readonly Local[]): Action {
  const defaults = destination(graph);
  // An option that is undefined must not override the task's own, such as `idempotent: false`.
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const action = { ...defaults, input: graph.names.template(input, locals), ...given } as Action;
  for (const field of ['routingKey', 'contentType'] as const) {
    if (options[field] !== undefined) action[field] = graph.names.text(options[field], locals);
  }
  if (options.headers !== undefined)
    action.headers = { ...defaults.headers, ...(graph.names.template(options.headers, locals) as Action['headers']) };
  for (const field of ['concurrency', 'rate'] as const) {
    const limit = options[field];
    if (limit?.key !== undefined)
      Object.assign(action, { [field]: { ...limit, key: graph.names.text(limit.key, locals) } });
    if (graph.parent && !limit && defaults[field]?.key?.includes('${')) {
      throw new TypeError(
        `In a parallel branch of several steps, give the computed ${field} key in the step's options.`,
      );
    }
  }
  return action;
}
