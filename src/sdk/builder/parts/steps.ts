/** The parts that start tasks. */
import type { Action, Compensation } from '../../../plan/schema.ts';
import type { Handler } from '../../consumer/handler.ts';
import type { Graph, Part } from '../graph.ts';
import type { Given, Local } from '../names.ts';
import { escapeText } from '../template.ts';
import { actionOf, type Call, type Destination } from './targets.ts';

export interface Step extends Call {
  name: string;
  list?: Given;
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
      graph.enter(state, { itemActions: [stepAction(graph, step)], requires });
      graph.leave({ fromState: state, on: 'done' });
      if (!recovery) return;
      if (step.optional) throw new TypeError('An optional step never fails, so there is nothing to recover from.');
      graph.names.addStep(`${name}Error`);
      graph.clearInLoop([`${name}Error`]);
      graph.branch(
        { fromState: state, on: 'failed', assign: { [name]: null, [`${name}Error`]: '${error}' } },
        recovery,
      );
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

export function emitPart(event: string, data: Given | undefined): Part {
  return {
    name: event,
    addTo(graph) {
      const state = graph.build.stateForEvent(event);
      const input = data === undefined ? undefined : graph.names.template(data);
      graph.enter(state, { itemActions: [{ emit: event, input }] });
      graph.leave({ fromState: state, on: 'done' });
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
