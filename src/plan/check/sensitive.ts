/** Keeps sensitive values out of the places that cannot hide them: events, searches, keys and names. */
import { isJsonObject, type Json, memberOf } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import { type CompiledAction, compileAction, inlinePlanOf, resultNameOf } from '../compile.ts';
import { childPath } from '../paths.ts';
import {
  mergePaths,
  pathsOfChildParams,
  pathsOfTemplate,
  type SensitivePaths,
  sensitiveAt,
  spreadPaths,
} from '../sensitive-paths.ts';
import { type CheckedPlan, targetNamesOf } from './context.ts';

const EVENT = 'an event, which every subscriber reads. Leave it out, or send it to one consumer in an `input`';
const KEY = 'a key, which is stored and shown. Use a value that is not sensitive, such as an id';
const NAME = 'a name, which is shown. Choose with a guard instead, as in "when"';

export function checkSensitive(plan: CheckedPlan): void {
  const { definition, findings, check } = plan;
  const paths = spreadPaths(definition, check.inheritedPaths.get(definition));
  if (paths === undefined) return;
  checkSpelling(plan);

  const refuse = (path: string, place: string) =>
    findings.add('SENSITIVE_EXPOSED', path, `This puts a sensitive value, or one computed from it, into ${place}.`);
  const guard = (template: Json | undefined, path: string, place: string, scope: SensitivePaths | undefined) => {
    if (pathsOfTemplate(template, scope)) refuse(path, place);
  };

  function checkAction(action: CompiledAction, path: string, item: SensitivePaths | undefined): void {
    const scope = mergePaths(paths, item && { item });
    for (const { field, text } of targetNamesOf(action)) guard(text, childPath(path, field), NAME, scope);
    for (const gate of ['concurrency', 'rate'] as const)
      guard(action[gate]?.key, childPath(path, gate, 'key'), KEY, scope);
    if (action.kind === 'emit') {
      guard(action.input, childPath(path, 'input'), EVENT, scope);
      if (item && action.input === undefined) refuse(childPath(path, 'forEach'), EVENT);
    }
    if (action.compensate) checkAction(compileAction(action.compensate), childPath(path, 'compensate'), item);
    const child = inlinePlanOf(action);
    const params = child && pathsOfChildParams(action, scope);
    if (child && params) check.inheritedPaths.set(child, { params });
  }

  for (const { action, path } of plan.actions()) checkAction(action, path, pathsOfTemplate(action.forEach, paths));
  for (const item of plan.items) {
    if (typeof item.on !== 'object') continue;
    if ('signal' in item.on) guard(item.on.key, plan.pathOf(item, 'on', 'key'), KEY, paths);
    else if (pathsOfTemplate(item.on, paths)) {
      const message =
        'This timer is computed from a sensitive value, and whoever may read the pipeline sees when it is due.';
      findings.add('SENSITIVE_TIMER', plan.pathOf(item, 'on'), message);
    }
  }
  for (const [index, name] of (definition.searchable ?? []).entries()) {
    if (sensitiveAt(paths, 'params', name)) {
      refuse(plan.path('searchable', index), 'a search, which would confirm any guess at it. Search by another param');
    }
  }
}

/** A misspelt name in `sensitive` hides nothing, and would never cause an error at run time. */
function checkSpelling(plan: CheckedPlan): void {
  const { params, sensitive = [] } = plan.definition;
  const fieldsOf = (schema: Json | undefined) => {
    const properties = memberOf(schema, 'properties');
    return isJsonObject(properties) ? Object.keys(properties) : [];
  };
  const paramNames = [
    ...fieldsOf(params),
    ...plan.items.flatMap((item) => [...fieldsOf(item.params), ...Object.keys(item.set ?? {})]),
  ];
  const resultNames = plan.items.flatMap(({ on, stateName, assign = {}, actions }) => [
    ...actions.map(resultNameOf),
    ...Object.keys(assign),
    ...(typeof on === 'object' && 'signal' in on ? [on.signal] : []),
    ...(on === undefined && stateName !== undefined ? [stateName] : []),
  ]);
  const known = new Set([...paramNames, ...resultNames.map((name) => `results.${name}`)]);
  const results = new Set(resultNames);
  for (const [index, given] of sensitive.entries()) {
    const keys = given.replace(/^params\.|\[[\d*]*\]/g, '').split('.');
    if (keys.some((_, last) => known.has(keys.slice(0, last + 1).join('.')))) continue;
    const name = keys.join('.');
    const hint = results.has(name) ? ` Did you mean ${quote(`results.${name}`)}?` : plan.findings.hint(name, known);
    if (!hint) continue;
    const message = `The plan has nothing else called ${quote(given)}, so this may hide nothing.${hint}`;
    plan.findings.add('UNKNOWN_SENSITIVE', plan.path('sensitive', index), message);
  }
}
