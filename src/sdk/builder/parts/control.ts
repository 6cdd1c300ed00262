/** The parts that choose a route, repeat one, keep data or end the pipeline. */
import { isJsonObject } from '../../../common/json.ts';
import type { Item, PlanDefinition, StateDefinition } from '../../../plan/schema.ts';
import { FINAL_STATE } from '../build.ts';
import type { Graph, Part } from '../graph.ts';
import { type Given, resultTerm } from '../names.ts';
import { termOf } from '../refs.ts';

/** A part with a state of its own. */
export function statePart(name: string, addTo: (graph: Graph, state: string) => void): Part {
  return { name, addTo: (graph) => addTo(graph, graph.build.stateFor(name)) };
}

/** A branch of several steps is a child pipeline, with params and an end of its own. */
function assertNotParallel(graph: Graph, method: string): void {
  if (graph.parent) throw new TypeError(`.${method}() cannot be used in a parallel branch. Put it after .parallel().`);
}

export interface Case {
  guard: Given;
  parts: readonly Part[];
}

export function switchPart(name: string, cases: Case[], otherwise: readonly Part[]): Part {
  return statePart(name, (graph, fromState) => {
    graph.enter(fromState);
    const routes = cases.map(({ guard, parts }) => ({
      exit: graph.exit({ fromState, on: 'done', when: graph.names.term(guard).source }),
      parts,
    }));
    const { steps } = graph.names;
    const stepsBefore = steps.length;
    for (const { exit, parts } of routes) graph.branch(exit, parts, steps.slice(stepsBefore));
    graph.branch({ fromState, on: 'done' }, otherwise, steps.slice(stepsBefore));
  });
}

/** `results[name]` counts the rounds. `visits` would go on counting when an outer loop comes round again. */
export function loopPart(name: string, body: readonly Part[], guard: Given): Part {
  return statePart(name, (graph, start) => {
    const check = `${start}_CHECK`;
    graph.names.addStep(name);
    graph.enter(start, { assign: { [name]: 0 } });
    const again = graph.exit({ fromState: check, on: 'done', when: '' });
    graph.leave({ fromState: start, on: 'done' });
    graph.leave(again);
    graph.loop(body);
    if (graph.isEnded) throw new TypeError('Its body always ends the pipeline, so it can never repeat.');
    graph.enter(check, { assign: { [name]: `\${${resultTerm(name).source} + 1}` } });
    // The guard reads what the body makes, so it is known only now.
    again.when = graph.names.term(guard).source;
    graph.leave({ fromState: check, on: 'done' });
  });
}

export const commitPart: Part = { name: 'commit', addTo: (graph) => graph.commit() };

export function dataPart(name: string, field: 'set' | 'assign', values: Given): Part {
  return statePart(name, (graph, fromState) => {
    const data = graph.names.template(values);
    if (!isJsonObject(data)) throw new TypeError('The callback must return an object that names each value.');
    if (field === 'set') assertNotParallel(graph, field);
    else for (const key of Object.keys(data)) graph.names.addVariable(key);
    graph.enter(fromState);
    graph.leave({ fromState, on: 'done', [field]: data });
  });
}

export function endPart(name: string, output: Given): Part {
  return statePart(name, (graph, state) => {
    assertNotParallel(graph, 'end');
    graph.enter(state);
    graph.states.set(state, { output: graph.names.template(output) });
  });
}

export function failPart(name: string, error: Given): Part {
  return statePart(name, (graph, state) => {
    const given = graph.names.call(error, []);
    // A reference seems to have every field, and a pipeline would be stuck on the first that its value lacks.
    if (!isJsonObject(given) || termOf(given)) {
      throw new TypeError('The error must be an object that names its fields: { message: results.payError.message }.');
    }
    const { message = `The pipeline ended in state "${state}".`, code = state, category, details } = given;
    const failure = graph.names.template({ message, code, category, details });
    graph.enter(state);
    graph.states.set(state, { end: 'failed', error: failure as StateDefinition['error'] });
  });
}

export function outputPart(output: Given): Part {
  return {
    name: 'output',
    addTo(graph) {
      if (graph.isInBranch) throw new TypeError('.output() closes the whole plan. In a branch, use .end().');
      graph.build.output = graph.names.template(output);
      graph.enter(FINAL_STATE);
    },
  };
}

/** Plan JSON, taken as it is. */
export type RawItems = (states: { entry: string; exit: string }) => Item[] | RawFragment;
type RawFragment = Pick<PlanDefinition, 'items' | 'states' | 'queues' | 'plans'>;

export function rawPart(name: string, write: RawItems): Part {
  return statePart(name, (graph, entry) => {
    assertNotParallel(graph, 'raw');
    const exit = `${entry}_DONE`;
    const written = write({ entry, exit });
    const { items, states = {}, queues = [], plans = [] } = Array.isArray(written) ? { items: written } : written;
    graph.enter(entry);
    graph.names.hasRawItems = true;
    for (const item of items) graph.addRaw(item);
    for (const [state, definition] of Object.entries(states)) graph.states.set(state, definition);
    for (const queue of queues) graph.queues.add(queue);
    for (const plan of plans) graph.plans.add(plan);
    if (!items.some((item) => item.stateName === exit)) return;
    graph.place(exit);
    graph.leave({ fromState: exit, on: 'done' });
  });
}
