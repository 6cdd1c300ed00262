/** Params are written once, so a second `set` on a route must agree with the first. */

import { canonicalJson } from '../../common/json/canonical.ts';
import type { Json } from '../../common/json/exact.ts';
import { type CompiledItem, isSignalItem } from '../compile.ts';
import { factAbout } from '../expressions/inspect.ts';
import { isComputed } from '../expressions/template.ts';
import { addTo } from '../maps.ts';
import { childPath } from '../paths.ts';
import { sourcesOf } from '../sources.ts';
import { type CheckedPlan, competingGroups } from './context.ts';
import type { Flow } from './flow.ts';
import type { Point } from './routes.ts';

interface Setter {
  item: CompiledItem;
  text: string;
  /** `fixed` is computed from values that cannot change. `kept` reads the param itself, to keep its value. */
  kind: 'literal' | 'fixed' | 'varying' | 'kept';
}

/** Such as `${params.count + 1}`, which can never equal the param that it reads. */
const INCREMENT = /^\$\{\s*params\.(\w+)\s*[+-]\s*[1-9]\d*\s*\}$/;
const ADVICE = 'Params are written once: use another name, or "assign" for a value that changes.';

export function checkConflicts(flow: Flow): void {
  const { plan, routes } = flow;
  const byParam = new Map<string, Setter[]>();
  for (const item of plan.items) {
    for (const [param, value] of Object.entries(item.set ?? {})) {
      addTo(byParam, param, { item, text: canonicalJson(value), kind: kindOf(plan, param, value) });
      if (typeof value !== 'string' || INCREMENT.exec(value)?.[1] !== param) continue;
      plan.findings.add('PARAM_CONFLICT', plan.pathOf(item, 'set', param), `This changes params.${param}. ${ADVICE}`);
    }
  }
  const spreads = [...byParam]
    .filter(([, setters]) =>
      setters.some((setter) => mayDiffer(setters[0] as Setter, setter) || setter.kind === 'kept'),
    )
    .map(([param, setters]) => ({
      param,
      setters,
      from: setters.flatMap(({ item }) => flow.pointsAfter(item)),
      until: flow.facts.get(factAbout(setters.some(setsNull) ? 'absent' : 'absentOrNull', ['params', param])) ?? [],
    }));
  const contested: ((typeof spreads)[number] & { suspects: Setter[] })[] = [];
  routes.spread(spreads, (spread, reaches) => {
    const suspects = spread.setters.filter(({ item, kind }) => kind !== 'kept' && reaches(flow.at(item).chosen));
    if (suspects.length > 0) contested.push({ ...spread, suspects });
  });
  if (contested.length === 0) return;

  const uncertain = pointsBehindGuards(flow);
  const whileUnset = contested.map(({ until: absent, ...contest }) => ({
    ...contest,
    absent,
    from: [routes.start, ...absent],
    until: contest.setters.map(({ item }) => flow.at(item).applied),
  }));
  routes.spread(whileUnset, ({ param, setters, suspects, absent }, reaches) => {
    const mayBeFirst = new Set(suspects.filter(({ item }) => reaches(flow.at(item).chosen)));
    const search: Search = { flow, param, uncertain, mayBeFirst, absent: new Set(absent), at: new Map() };
    for (const setter of setters) for (const point of flow.pointsAfter(setter.item)) addTo(search.at, point, setter);
    for (const setter of suspects) {
      if (plan.check.routeSteps > 0 && plan.findings.hasRoomFor('PARAM_CONFLICT')) reportConflict(search, setter);
    }
  });
}

function kindOf(plan: CheckedPlan, param: string, value: Json): Setter['kind'] {
  if (!isComputed(value)) return 'literal';
  const reads = plan.check.readsIn(value);
  const ownReads = reads.filter(({ path }) => path[0] === 'params' && path[1] === param);
  if (value === `\${params.${param}}` || ownReads.some(({ isGuarded }) => isGuarded)) return 'kept';
  const isFixed = reads.every(
    ({ path, isGuarded }) => path[0] === 'pipeline' || (path[0] === 'params' && path.length > 1 && !isGuarded),
  );
  return isFixed ? 'fixed' : 'varying';
}

/** `has()` is false for null. So if an item sets the param to null, `!has()` does not prove that it is unset. */
const setsNull = ({ text }: Setter) => text === 'null';

function mayDiffer(earlier: Setter, later: Setter): boolean {
  return earlier.text !== later.text || later.kind === 'varying';
}

/** The items that may be passed over because of a guard: their own, or that of an item which is tried first. */
function pointsBehindGuards(flow: Flow): Set<Point> {
  const { items, states, check } = flow.plan;
  const behindOthers = [...states.values()].flatMap(competingGroups).flatMap((competitors) => competitors.slice(1));
  const guarded = items.filter((item) => check.guardOf(item));
  return new Set([...guarded, ...behindOthers].map((item) => flow.at(item).chosen));
}

interface Search {
  flow: Flow;
  param: string;
  at: Map<Point, Setter[]>;
  absent: Set<Point>;
  uncertain: Set<Point>;
  /** The setters that some route reaches with their param still unset. */
  mayBeFirst: Set<Setter>;
}

/** The setters that can be the last to run before `later`, each with the point from which its value is visible. */
function settersBefore({ flow, at, absent }: Search, later: Setter, avoided?: Set<Point>) {
  const found = new Map<Setter, Point>();
  const met = new Set<Point>();

  const wayFrom = flow.routes.searchBack([flow.at(later.item).chosen], (point) => {
    const setters = at.get(point) ?? [];
    for (const setter of setters) if (!found.has(setter)) found.set(setter, point);
    if (isReminder(later)) met.add(point);

    return setters.every(isReminder) && !absent.has(point) && !avoided?.has(point);
  });
  if (isReminder(later) && !mayRepeat(flow, later.item, met)) found.delete(later);
  return { setters: [...found.keys()], found, wayFrom };
}

const isReminder = ({ item }: Setter) => item.stateName === undefined;

/**
 * A reminder (an item that stays in its state) runs once a visit, unless a signal triggers it. So it repeats only if
 * some route leaves the state and comes back.
 */
function mayRepeat(flow: Flow, reminder: CompiledItem, before: Set<Point>): boolean {
  if (isSignalItem(reminder)) return true;
  const exits = sourcesOf(reminder).flatMap((source) =>
    Object.values(flow.pointsOf(source)).flatMap(({ next }) => next),
  );
  return exits.some((exit) => exit !== flow.at(reminder).offered && before.has(exit));
}

/**
 * A conflict is an error only if both values are literals, and either every route passes the first or no guard lies
 * between the two. Otherwise it is a warning.
 */
function reportConflict(search: Search, setter: Setter): void {
  const { flow, param, uncertain, mayBeFirst } = search;
  const { plan, routes } = flow;
  const isBehindGuard = uncertain.has(flow.at(setter.item).chosen);
  const mayBeError = setter.kind === 'literal' && !(isBehindGuard && mayBeFirst.has(setter));
  if (!mayBeError && (plan.hasOnlyManualShifts || !plan.findings.hasRoomFor('PARAM_MAY_CONFLICT'))) return;
  const clashes = (earlier: Setter) =>
    earlier.kind === 'literal' && setter.kind === 'literal' && earlier.text !== setter.text && !isReminder(earlier);
  const any = settersBefore(search, setter);
  const report = (code: 'PARAM_CONFLICT' | 'PARAM_MAY_CONFLICT', earlier: Setter, { found, wayFrom } = any) => {
    if (!plan.findings.hasRoomFor(code)) return;
    const way = wayFrom(found.get(earlier) as Point);
    const example = routes.exampleAlong([...way, flow.at(setter.item).sent]);
    const who = earlier === setter ? 'An earlier pass through this item' : plan.pathOf(earlier.item);
    const did = code === 'PARAM_CONFLICT' ? 'has already set' : 'may already have set';
    const message = `${who} ${did} ${childPath('params', param)} to another value. ${ADVICE}`;
    plan.findings.add(code, plan.pathOf(setter.item, 'set', param), message, example);
  };

  const differing = any.setters.find((earlier) => mayDiffer(earlier, setter));
  if (!differing) return;
  const guardReadsIt = plan.check.guardOf(setter.item)?.reads.some(({ path }) => path[1] === param);
  const allClash = any.setters.every((earlier) => earlier === setter || clashes(earlier));
  if (allClash && !mayBeFirst.has(setter) && !guardReadsIt) {
    report('PARAM_CONFLICT', differing);
    return;
  }
  const mayBeCertain = any.setters.some(clashes) && !isBehindGuard;
  const unguarded = mayBeCertain ? settersBefore(search, setter, uncertain) : undefined;
  const certain = unguarded?.setters.find(clashes);
  if (certain) report('PARAM_CONFLICT', certain, unguarded);
  else if (!plan.hasOnlyManualShifts) report('PARAM_MAY_CONFLICT', differing);
}
