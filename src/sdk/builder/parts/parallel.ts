/** A pipeline is in one state at a time. Single steps share that state; a longer branch runs as a child pipeline. */
import type { Json } from '../../../common/json.ts';
import type { Action } from '../../../plan/schema.ts';
import { FINAL_STATE } from '../build.ts';
import { Graph, type Part } from '../graph.ts';
import { resultTerm } from '../names.ts';
import { member } from '../refs.ts';
import { embed } from '../template.ts';
import { statePart } from './control.ts';

export function parallelPart(name: string, branches: [label: string, parts: readonly Part[]][]): Part {
  return statePart(name, (graph, fromState) => {
    const copies: [string, Json][] = [];
    const itemActions = branches.map(([label, parts]): Action => {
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

      // The child's results become the parent's, and the copy that brought them is dropped.
      const carrier = `${name}_${label}`;
      graph.names.addStep(carrier);
      for (const result of child.names.own) {
        graph.names.addStep(result);
        copies.push([result, embed(member(resultTerm(carrier), result, true))]);
      }
      copies.push([carrier, null]);
      // Params bring their marks with them. The branch's own steps are sensitive only if its plan says so.
      const steps = graph.build.sensitive.filter((entry) => entry.startsWith('results.'));
      const planDefinition = {
        ...child.definition(),
        output: '${results}',
        sensitive: steps.length > 0 ? steps : undefined,
      };
      return { name: carrier, input: child.names.borrowings, planDefinition };
    });
    graph.enter(fromState, { itemActions });
    graph.leave({ fromState, on: 'done', assign: copies.length > 0 ? Object.fromEntries(copies) : undefined });
  });
}
