/** Whether the params and results that expressions read are there by then. */
import { quote } from '../../common/suggest.ts';
import { factAbout } from '../expressions/knowledge.ts';
import { childPath } from '../paths.ts';
import type { Flow } from './flow.ts';
import { statesOn } from './points.ts';
import type { Use, Uses } from './uses.ts';

export function checkData(flow: Flow, uses: Uses): void {
  const neverMade = findNeverMade(flow, uses);
  checkPresence(flow, 'results', [...uses.results], neverMade);
  if (flow.plan.isShiftsAlone) return;
  checkPresence(
    flow,
    'params',
    [...uses.params].filter(([name]) => flow.declaredParams.has(name)),
    neverMade,
  );
  checkNulls(flow, uses);
}

function findNeverMade({ makers, routes }: Flow, uses: Uses): Set<Use> {
  const afterComputedName = new Set<Use>();
  const neverMade = new Set<Use>();
  routes.spread([{ from: makers.get(undefined) ?? [], until: [] }], (_spread, reaches) => {
    for (const use of [...uses.results.values()].flat()) if (reaches(use.latest)) afterComputedName.add(use);
  });
  const spreads = [...uses.results].map(([name, reads]) => ({ from: makers.get(name) ?? [], until: [], reads }));
  routes.spread(spreads, ({ reads }, reaches) => {
    for (const use of reads) if (!reaches(use.latest) && !afterComputedName.has(use)) neverMade.add(use);
  });
  return neverMade;
}

/** Absence starts at INIT and where a result is removed, and goes wherever nothing provides the value. */
function checkPresence(flow: Flow, record: keyof Uses, named: [string, Use[]][], neverMade: Set<Use>): void {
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
      const code = neverMade.has(use)
        ? 'UNKNOWN_RESULT'
        : record === 'params'
          ? 'PARAM_MAY_BE_MISSING'
          : 'RESULT_MAY_BE_MISSING';
      if (!plan.findings.wants(code) || (plan.isShiftsAlone && code !== 'UNKNOWN_RESULT')) continue;
      const subject = childPath(record, name);
      const message = {
        UNKNOWN_RESULT: () => `Nothing before this point makes ${subject}. ${adviceOnUnknown(flow, name)}`,
        RESULT_MAY_BE_MISSING: () =>
          `${subject} is missing on some route: its action may be skipped, or not have finished. Test has(${subject}) first, or make it on every route.`,
        PARAM_MAY_BE_MISSING: () =>
          `${subject} is missing on some route. Test has(${subject}) first, list it as "required" in a schema, or "set" it on every route.`,
      }[code]();
      plan.findings.add(code, use.path, message, routes.example(point, reaches));
    }
  });
}

function adviceOnUnknown({ makers, plan }: Flow, name: string): string {
  if (makers.has(name)) return `Read it in an item that leaves the state in which ${quote(name)} is awaited, or later.`;
  const names = [...makers.keys()].filter((each) => each !== undefined);
  return `Use the name of an earlier action, signal or "assign" key.${plan.findings.hint(name, names)}`;
}

function checkNulls({ nulls, lateNulls, states, facts, routes, plan }: Flow, uses: Uses): void {
  const spreads = [...nulls].flatMap(([name, from]) => {
    const reads = uses.results.get(name)?.filter(({ needsContent }) => needsContent) ?? [];
    return reads.length > 0
      ? [{ name, reads, from, until: facts.get(factAbout('notNull', ['results', name])) ?? [] }]
      : [];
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
      if (!reaches(point) || !plan.findings.wants('RESULT_MAY_BE_NULL')) continue;
      const wayFrom = routes.searchBack([point], reaches);
      const origin = from.find((each) => wayFrom(each).length > 1) ?? point;
      const subject = childPath('results', name);
      const message = `${subject} is null if its optional action dies, and this reads inside it. Test ${subject} != null first.`;
      plan.findings.add('RESULT_MAY_BE_NULL', path, message, [
        ...routes.example(origin),
        ...statesOn(wayFrom(origin).slice(1)),
      ]);
    }
  });
}
