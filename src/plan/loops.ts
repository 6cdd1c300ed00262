/** What the engine must know of a plan's loops, to keep one round's results apart from another's. */
import type { CompiledItem, CompiledState } from './compile.ts';
import { sourcesOf } from './sources.ts';

/** Sets `isInLoop` on each state that lies on a cycle, or between two. */
export function markLoops(states: Map<string, CompiledState>, items: CompiledItem[]): void {
  const nodes = new Map(
    [...states].map(([name, state]) => [name, { state, from: new Set<string>(), to: new Set<string>() }]),
  );
  for (const item of items) {
    if (item.stateName === undefined) continue;
    for (const source of sourcesOf(item)) {
      nodes.get(source)?.to.add(item.stateName);
      nodes.get(item.stateName)?.from.add(source);
    }
  }
  // A state with no way in, or none out, is on no cycle. Removing it may leave its neighbours so too.
  const candidates = [...nodes.keys()];
  for (const name of candidates) {
    const node = nodes.get(name);
    if (!node || (node.from.size > 0 && node.to.size > 0)) continue;
    nodes.delete(name);
    for (const next of node.to) if (nodes.get(next)?.from.delete(name)) candidates.push(next);
    for (const previous of node.from) if (nodes.get(previous)?.to.delete(name)) candidates.push(previous);
  }
  for (const { state } of nodes.values()) state.isInLoop = true;
}

/** For each result that a step makes, whether anything but that step writes it too. */
export function stepResultsOf(
  items: CompiledItem[],
  namesOf: (item: CompiledItem) => string[],
): Map<string, 'own' | 'shared'> {
  const steps = new Map<string, string | CompiledItem>();
  const results = new Map<string, 'own' | 'shared'>();
  for (const item of items) {
    // Items that enter the same state are ways into the same step.
    const step = item.stateName ?? item;
    for (const name of namesOf(item)) {
      if (!steps.has(name)) steps.set(name, step);
      if (results.get(name) !== 'shared') results.set(name, steps.get(name) === step ? 'own' : 'shared');
    }
  }
  for (const { on, assign = {} } of items) {
    const signal = typeof on === 'object' && 'signal' in on ? [on.signal] : [];
    for (const name of [...signal, ...Object.keys(assign)]) if (results.has(name)) results.set(name, 'shared');
  }
  return results;
}
