/** The parts that wait: for a time, a signal or a person. */
import type { z } from 'zod';
import { embed } from '../expressions.ts';
import type { Graph, Part } from '../graph.ts';
import { jsonSchemaOf } from '../json-schema.ts';
import { resultTerm, type ValueOrCallback } from '../names.ts';
import type { Computed } from '../types.ts';
import { statePart } from './control.ts';

export interface SignalOptions<Within, Payload> {
  /**
   * A signal whose payload does not match is refused or, if it was sent to a key, never used. Only the rules that
   * JSON Schema can express are checked.
   */
  payload?: Payload;
  /** The permission that the signal's sender needs. */
  requires?: string;
  /** Lets the signal be sent to this key, by someone who does not know the pipeline's id. */
  key?: Computed<Within, string | number>;
  /** The signal's name, where it is not the step's. */
  signal?: string;
}

export interface HumanOptions<Form> {
  /** What the person fills in. It becomes the step's result. */
  form?: Form;
  /** The permission that the person needs. */
  requires?: string;
  /** The state to shift to. Default: the step's own, with `_DONE`. */
  to?: string;
}

export interface Wait {
  name: string;
  /** Enters the state, and opens the exit that the signal or the person takes. */
  listen(graph: Graph, state: string): void;
  timeout?: { after: ValueOrCallback; parts: readonly Part[] };
}

export function timerPart(name: string, field: 'after' | 'at', time: ValueOrCallback): Part {
  return statePart(name, (graph, fromState) => {
    const text = graph.names.text(time);
    graph.enter(fromState);
    graph.leave({ fromState, on: field === 'after' ? { after: text } : { at: text } });
  });
}

export function waitPart({ name, listen, timeout }: Wait): Part {
  return statePart(name, (graph, fromState) => {
    const after = timeout && graph.names.text(timeout.after);
    listen(graph, fromState);
    graph.names.addStep(name);
    if (timeout && after !== undefined)
      graph.branch({ fromState, on: { after }, assign: { [name]: null } }, timeout.parts);
  });
}

export function signalWait(
  name: string,
  { key, signal = name, payload, requires }: SignalOptions<never, z.ZodType>,
): Wait {
  return {
    name,
    listen(graph, fromState) {
      if (graph.parent && key === undefined) {
        throw new TypeError('A parallel branch runs as a pipeline of its own, so its signal needs a `key`.');
      }
      const on = { signal, key: key === undefined ? undefined : graph.names.text(key) };
      graph.enter(fromState);
      graph.leave({
        fromState,
        on,
        requires,
        payload: payload && jsonSchemaOf(payload, 'payload', 'any'),
        assign: signal === name ? undefined : { [name]: embed(resultTerm(signal)) },
      });
    },
  };
}

/** The person shifts to a state of its own, so that the name they use stays the same when later steps change. */
export function humanWait(name: string, { form, requires, to }: HumanOptions<z.ZodType>): Wait {
  return {
    name,
    listen(graph, fromState) {
      const toState = to ?? `${fromState}_DONE`;
      // A shift's result is stored under the state's name. Reset it, or in a loop a shift without one gets the last.
      graph.enter(fromState, { assign: { [toState]: {} } });
      graph.leave({ fromState, requires, form: form && jsonSchemaOf(form, 'form') });
      graph.passThrough(toState, {}, { assign: { [name]: embed(resultTerm(toState)) } });
    },
  };
}
