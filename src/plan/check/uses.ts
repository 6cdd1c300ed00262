/** Finds every expression in a plan, checks it by itself, and notes where it reads params and results. */
import type { Json } from '../../common/json/exact.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { type CompiledItem, resultNameOf } from '../compile.ts';
import { expressionsIn, guardSource, type Read } from '../expressions/index.ts';
import { type Fact, factAbout } from '../expressions/inspect.ts';
import { PIPELINE_FIELDS } from '../expressions/scope.ts';
import { UNCLOSED } from '../expressions/template.ts';
import { addTo } from '../maps.ts';
import { childPath } from '../paths.ts';
import type { Action } from '../schema.ts';
import { type CheckedPlan, targetNamesOf } from './context.ts';
import { reportUnknownState } from './fields.ts';
import type { Flow } from './flow.ts';
import type { Point } from './routes.ts';

/** A read of a param or a result. Whether it can fail depends on the route that leads to its point. */
export interface Use {
  point: Point;
  /** The last moment at which it may be read: an undo's input is built when the pipeline fails. */
  latest: Point;
  path: string;
  needsPresence: boolean;
  needsContent: boolean;
}

/** By the name of the param or result. */
export type Uses = Record<'params' | 'results', Map<string, Use[]>>;

interface Place {
  /** Undefined where the expression is never evaluated. */
  point: Point | undefined;
  /** For an undo, which always sees the result of its own task. */
  undo?: { point: Point; ownResult: string | undefined };
  hasError?: boolean;
  hasItem?: boolean;
  hasReply?: boolean;
  /** What an action's own guard proves. */
  known?: ReadonlySet<Fact>;
}

export function collectUses(plan: CheckedPlan, flow: Flow): Uses {
  const collector = new Collector(plan, flow);
  const { items } = plan;
  const { states = {}, output, onFailure = [] } = plan.definition;
  for (const item of items) collector.item(item);
  const afterFailure = new Set(items.flatMap((item) => (item.on === 'failed' ? (plan.targetOf(item) ?? []) : [])));
  for (const [name, state] of Object.entries(states)) {
    const end = plan.states.get(name);
    const place = end?.isFinal
      ? { point: flow.pointsOf(name).entered, hasError: afterFailure.has(end) }
      : { point: undefined, hasError: true };
    collector.template(state.output, plan.path('states', name, 'output'), place);
    collector.template(state.error as Json | undefined, plan.path('states', name, 'error'), place);
  }
  collector.template(output, plan.path('output'), {
    point: flow.completed,
    hasError: [...afterFailure].some(({ isFinal }) => isFinal),
  });
  for (const [index, action] of onFailure.entries()) {
    collector.action(action, plan.path('onFailure', index), { point: flow.failed, hasError: true });
  }
  return collector.uses;
}

class Collector {
  readonly uses: Uses = { params: new Map(), results: new Map() };

  constructor(
    readonly plan: CheckedPlan,
    readonly flow: Flow,
  ) {}

  item(item: CompiledItem): void {
    const { offered, triggered, chosen, applied } = this.flow.at(item);
    const path = this.plan.pathOf(item);
    const hasError = item.on === 'failed';
    if (typeof item.on === 'object') {
      const templates = 'signal' in item.on ? { key: item.on.key ?? null } : item.on;
      this.template(templates, `${path}.on`, { point: offered });
    }
    this.guard(item.when, path, { point: triggered, hasError });
    this.template(item.set, `${path}.set`, { point: chosen, hasError });
    this.template(item.assign, `${path}.assign`, { point: chosen, hasError });
    for (const [index, action] of item.actions.entries()) {
      this.action(action, `${path}.itemActions[${index}]`, { point: applied, hasError });
    }
  }

  action(action: Action, path: string, outer: Place): void {
    this.guard(action.when, path, outer);
    const guarded = { ...outer, known: new Set(this.plan.check.guardOf(action)?.ifTrue) };
    this.template(action.forEach, `${path}.forEach`, guarded);
    const place = { ...guarded, hasItem: action.forEach !== undefined };
    this.delivery(action, path, place);
    if (!action.compensate) return;
    const undo = { point: this.flow.failed, ownResult: place.hasItem ? undefined : resultNameOf(action) };
    this.delivery(action.compensate, `${path}.compensate`, { ...place, undo, hasError: true });
  }

  private delivery(action: Action, path: string, place: Place): void {
    for (const { field, text } of targetNamesOf(action)) this.template(text, `${path}.${field}`, place);
    for (const field of ['input', 'routingKey', 'headers', 'contentType'] as const)
      this.template(action[field], `${path}.${field}`, place);
    if (action.failWhen !== undefined)
      this.expression(guardSource(action.failWhen), `${path}.failWhen`, { ...place, hasReply: true });
    this.template(action.concurrency?.key, `${path}.concurrency.key`, place);
    this.template(action.rate?.key, `${path}.rate.key`, place);
  }

  template(template: Json | undefined, path: string, place: Place): void {
    if (template === undefined) return;
    for (const { source, isClosed, path: keys } of expressionsIn(template)) {
      if (isClosed) this.expression(source, childPath(path, ...keys), place);
      else this.invalid(source, childPath(path, ...keys), UNCLOSED);
    }
  }

  private guard(guard: string | undefined, path: string, place: Place): void {
    if (guard !== undefined) this.expression(guardSource(guard), `${path}.when`, place);
  }

  private invalid(source: string, path: string, problem: string): void {
    const code = problem.startsWith('there is no variable') ? 'UNKNOWN_VARIABLE' : 'INVALID_EXPRESSION';
    this.plan.findings.add(code, path, `Correct the expression ${quote(source)}: ${problem}.`);
  }

  private expression(source: string, path: string, place: Place): void {
    const { problem, reads } = this.plan.check.inspect(source);
    if (problem) this.invalid(source, path, problem);
    for (const read of reads) this.read(read, path, place);
  }

  private read(read: Read, path: string, { point, undo, hasError, hasItem, hasReply, known }: Place): void {
    const [variable, key] = read.path;
    const unknown = (message: string) => this.plan.findings.add('UNKNOWN_VARIABLE', path, message);
    if (variable === 'error' && !hasError && !read.isGuarded) {
      unknown('There is no "error" here. Read it in an "on": "failed" item, and keep it with "assign" for later.');
    } else if ((variable === 'item' || variable === 'index') && !hasItem) {
      unknown(`There is no "${variable}" here. Only the tasks of an action with "forEach" have one.`);
    } else if (variable === 'message') {
      unknown('There is no "message" here. Only a trigger has one: pass on what you need in its "params".');
    } else if (variable === 'reply' && !hasReply) {
      unknown('There is no "reply" here. Only "failWhen" has one: elsewhere, read the step\'s result in "results".');
    }
    if (key === undefined) return;
    if (variable === 'visits') reportUnknownState(this.plan, key, path);
    if (variable === 'pipeline' && !PIPELINE_FIELDS.includes(key) && !read.isGuarded) {
      unknown(
        `"pipeline" has no ${quote(key)}. Use one of ${quoteAll(PIPELINE_FIELDS)}.${didYouMean(key, PIPELINE_FIELDS)}`,
      );
    }
    if ((variable !== 'params' && variable !== 'results') || !point) return;
    if (variable === 'results' && key === undo?.ownResult) return;
    const needsPresence = !read.isGuarded && !known?.has(factAbout('present', read.path));
    const needsContent = read.needsContent && !known?.has(factAbout('notNull', read.path));
    addTo(this.uses[variable], key, { point, latest: undo?.point ?? point, path, needsPresence, needsContent });
  }
}
