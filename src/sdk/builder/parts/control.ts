/** The parts that branch, loop, run in parallel, keep data or end the pipeline. */
import { isJsonObject, type Json } from '../../../common/json/exact.ts';
import type { Action, Item, PlanDefinition, StateDefinition } from '../../../plan/schema.ts';
import { embed, member, termOf } from '../expressions.ts';
import { FINAL_STATE, Graph, type Part } from '../graph.ts';
import { resultTerm, type ValueOrCallback } from '../names.ts';

/** A part with a state of its own. */
export function statePart(name: string, addTo: (graph: Graph, state: string) => void): Part {
  return { name, addTo: (graph) => addTo(graph, graph.build.stateFor(name)) };
}

/** A branch of several steps is a child pipeline, with params and an end of its own. */
function assertNotParallel(graph: Graph, method: string): void {
  if (graph.parent) throw new TypeError(`.${method}() cannot be used in a parallel branch. Put it after .parallel().`);
}

export interface Case {
  guard: ValueOrCallback;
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

/** `results[name]` counts the rounds. The plan's `visits` would not do, as it is not reset by an outer loop. */
export function loopPart(name: string, body: readonly Part[], guard: ValueOrCallback): Part {
  return statePart(name, (graph, start) => {
    const check = `${start}_CHECK`;
    graph.names.addStep(name);
    const again = graph.exit({ fromState: check, on: 'done', when: '' });
    graph.passThrough(start, { assign: { [name]: 0 } });
    graph.leave(again);
    graph.loop(body);
    if (graph.isEnded) throw new TypeError('Its body always ends the pipeline, so it can never repeat.');
    graph.passThrough(check, { assign: { [name]: `\${${resultTerm(name).source} + 1}` } });
    // The guard may read the body's results, so it can be compiled only now.
    again.when = graph.names.term(guard).source;
  });
}

export const commitPart: Part = { name: 'commit', addTo: (graph) => graph.commit() };

export function dataPart(name: string, field: 'set' | 'assign', values: ValueOrCallback): Part {
  return statePart(name, (graph, fromState) => {
    const data = graph.names.template(values);
    if (!isJsonObject(data)) throw new TypeError('The callback must return an object that names each value.');
    if (field === 'set') assertNotParallel(graph, field);
    else for (const key of Object.keys(data)) graph.names.addVariable(key);
    graph.passThrough(fromState, {}, { [field]: data });
  });
}

export function endPart(name: string, output: ValueOrCallback): Part {
  return statePart(name, (graph, state) => {
    assertNotParallel(graph, 'end');
    graph.enter(state);
    graph.states.set(state, { output: graph.names.template(output) });
  });
}

export function failPart(name: string, error: ValueOrCallback): Part {
  return statePart(name, (graph, state) => {
    const given = graph.names.call(error, []);
    // A reference appears to have every field, so the pipeline would get stuck on one that its real value lacks.
    if (!isJsonObject(given) || termOf(given)) {
      throw new TypeError('The error must be an object that names its fields: { message: results.payError.message }.');
    }
    const { message = `The pipeline ended in state "${state}".`, code = state, category, details } = given;
    const failure = graph.names.template({ message, code, category, details });
    graph.enter(state);
    graph.states.set(state, { end: 'failed', error: failure as StateDefinition['error'] });
  });
}

export function outputPart(output: ValueOrCallback): Part {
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

/** A pipeline is in one state at a time. So single steps share that state, and a longer branch is a child pipeline. */
export function parallelPart(name: string, branches: { label: string; parts: readonly Part[] }[]): Part {
  return statePart(name, (graph, fromState) => {
    const copies: [string, Json][] = [];
    const itemActions = branches.map(({ label, parts }): Action => {
      const [{ name: step, action } = { name: label, action: undefined }] = parts;
      if (parts.length === 1 && action) {
        return graph.build.within(step, () => {
          graph.build.stateFor(step);
          return action(graph);
        });
      }
      const child = new Graph(graph.build, graph);
      child.add(parts);
      if (!child.isEnded) child.enter(FINAL_STATE);

      // The child's output holds its results. Each is copied to the parent, and that output is then set to null.
      const childStep = `${name}_${label}`;
      graph.names.addStep(childStep);
      for (const result of child.names.own) {
        graph.names.addStep(result);
        copies.push([result, embed(member(resultTerm(childStep), result, true))]);
      }
      copies.push([childStep, null]);
      // Sensitive params stay sensitive in a child, but its own steps' results are so only if its plan lists them.
      const steps = graph.build.sensitive.filter((entry) => entry.startsWith('results.'));
      const planDefinition = {
        ...child.definition(),
        output: '${results}',
        sensitive: steps.length > 0 ? steps : undefined,
      };
      return { name: childStep, input: child.names.childInput, planDefinition };
    });
    const assign = copies.length > 0 ? Object.fromEntries(copies) : undefined;
    graph.passThrough(fromState, { itemActions }, { assign });
  });
}
