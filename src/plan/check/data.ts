/** Checks that the params and results which expressions read exist by the time they are read. */
import { quote } from '../../common/text/suggest.ts';
import { factAbout } from '../expressions/inspect.ts';
import { childPath } from '../paths.ts';
import type { Flow } from './flow.ts';
import type { Use, Uses } from './uses.ts';

const MAY_BE_MISSING = { params: 'PARAM_MAY_BE_MISSING', results: 'RESULT_MAY_BE_MISSING' } as const;

export function checkData(flow: Flow, uses: Uses): void {
  const neverWritten = findNeverWritten(flow, uses);
  checkPresence(flow, 'results', [...uses.results], neverWritten);
  if (flow.plan.hasOnlyManualShifts) return;
  const declared = [...uses.params].filter(([name]) => flow.declaredParams.has(name));
  checkPresence(flow, 'params', declared, neverWritten);
  checkNulls(flow, uses);
}

function findNeverWritten({ writers, routes }: Flow, uses: Uses): Set<Use> {
  const afterComputedName = new Set<Use>();
  const neverWritten = new Set<Use>();
  routes.spread([{ from: writers.get(undefined) ?? [], until: [] }], (_spread, reaches) => {
    for (const use of [...uses.results.values()].flat()) if (reaches(use.latest)) afterComputedName.add(use);
  });
  const spreads = [...uses.results].map(([name, reads]) => ({ from: writers.get(name) ?? [], until: [], reads }));
  routes.spread(spreads, ({ reads }, reaches) => {
    for (const use of reads) if (!reaches(use.latest) && !afterComputedName.has(use)) neverWritten.add(use);
  });
  return neverWritten;
}

/** A value is absent at INIT and wherever it is removed, and stays so along each route until something provides it. */
function checkPresence(flow: Flow, record: keyof Uses, named: [string, Use[]][], neverWritten: Set<Use>): void {
  const { routes, plan } = flow;
  const spreads = named.map(([name, reads]) => {
    const until = flow.facts.get(factAbout('present', [record, name])) ?? [];
    const removals = (record === 'results' && flow.removals.get(name)) || [];
    return { name, reads, until, from: until.includes(routes.start) ? removals : [routes.start, ...removals] };
  });
  routes.spread(spreads, ({ name, reads }, reaches) => {
    for (const use of reads) {
      const { point } = use;
      if (!use.needsPresence || !reaches(point)) continue;
      const code = neverWritten.has(use) ? 'UNKNOWN_RESULT' : MAY_BE_MISSING[record];
      if (!plan.findings.hasRoomFor(code) || (plan.hasOnlyManualShifts && code !== 'UNKNOWN_RESULT')) continue;
      const message = neverWritten.has(use) ? unknownResultMessage(flow, name) : mayBeMissingMessage(record, name);
      plan.findings.add(code, use.path, message, routes.example(point, reaches));
    }
  });
}

function mayBeMissingMessage(record: keyof Uses, name: string): string {
  const subject = childPath(record, name);
  return record === 'params'
    ? `${subject} is missing on some route. Test has(${subject}) first, list it as "required" in a schema, or "set" it on every route.`
    : `${subject} is missing on some route: its action may be skipped, or not have finished. Test has(${subject}) first, or make it on every route.`;
}

function unknownResultMessage({ writers, plan }: Flow, name: string): string {
  const problem = `Nothing before this point makes ${childPath('results', name)}.`;
  if (writers.has(name)) {
    return `${problem} Read it in an item that leaves the state in which ${quote(name)} is awaited, or later.`;
  }
  const names = [...writers.keys()].filter((each) => each !== undefined);
  return `${problem} Use the name of an earlier action, signal or "assign" key.${plan.findings.hint(name, names)}`;
}

function checkNulls({ nulls, lateNulls, states, facts, routes, plan }: Flow, uses: Uses): void {
  const spreads = [...nulls].flatMap(([name, from]) => {
    const reads = uses.results.get(name)?.filter(({ needsContent }) => needsContent) ?? [];
    const until = facts.get(factAbout('notNull', ['results', name])) ?? [];
    return reads.length > 0 ? [{ name, reads, from, until }] : [];
  });
  const late = spreads
    .filter(({ name }) => lateNulls.has(name))
    .map((spread) => ({ spread, from: spread.from, until: [] }));
  routes.spread(late, ({ spread }, reaches) => {
    plan.check.routeSteps -= 20 * states.size;
    spread.from = [...states.values()].flatMap((points) => Object.values(points)).filter(reaches);
  });
  routes.spread(spreads, ({ name, reads, from }, reaches) => {
    for (const { point, path } of reads) {
      if (!reaches(point) || !plan.findings.hasRoomFor('RESULT_MAY_BE_NULL')) continue;
      const wayFrom = routes.searchBack([point], reaches);
      const origin = from.find((each) => wayFrom(each).length > 1) ?? point;
      const subject = childPath('results', name);
      const message = `${subject} is null if its optional action dies, and this reads inside it. Test ${subject} != null first.`;
      plan.findings.add('RESULT_MAY_BE_NULL', path, message, routes.exampleAlong(wayFrom(origin)));
    }
  });
}
