/** Builds a plan's control-flow graph, and records the points at which each param and result is written or removed. */
import { isJsonObject, type Json } from '../../common/json/exact.ts';
import {
  attachedTo,
  type CompiledItem,
  type CompiledState,
  directResultsOf,
  isSignalItem,
  resultNameOf,
} from '../compile.ts';
import { type Fact, factAbout } from '../expressions/inspect.ts';
import { isComputed } from '../expressions/template.ts';
import { addTo } from '../maps.ts';
import type { Action } from '../schema.ts';
import { INITIAL_STATE, sourcesOf } from '../sources.ts';
import type { Shadows } from './choices.ts';
import { type CheckedPlan, competingGroups } from './context.ts';
import { type ItemPoints, Point, Routes, type StatePoints } from './routes.ts';

export class Flow {
  readonly states = new Map<string, StatePoints>();
  readonly items = new Map<CompiledItem, ItemPoints>();
  readonly routes: Routes;
  /** Where each fact is certain to hold. */
  readonly facts = new Map<Fact, Point[]>();
  /** The points at which each result may be written. The key `undefined` is for results with computed names. */
  readonly writers = new Map<string | undefined, Point[]>();
  /** Where an optional action may leave each result null. */
  readonly nulls = new Map<string, Point[]>();
  /** The results in `nulls` whose action is not awaited, so that they can become null in any later state. */
  readonly lateNulls = new Set<string>();
  /** Where each result is removed: by `clear`, or because a loop starts its step again. */
  readonly removals = new Map<string, Point[]>();
  readonly declaredParams = new Set<string>();

  /** Where the plan's own `output` is evaluated, and where a pipeline has failed or been cancelled. */
  readonly completed = new Point();
  readonly failed = new Point();
  private readonly statesWithTasks: Set<string | undefined>;

  constructor(
    readonly plan: CheckedPlan,
    readonly shadows: Shadows,
  ) {
    const { items } = plan;
    const { params } = plan.definition;
    this.statesWithTasks = new Set(items.filter((item) => attachedTo(item).length > 0).map((item) => item.stateName));
    for (const state of plan.states.values()) this.addState(state);
    const start = new Point();
    const initial = this.pointsOf(INITIAL_STATE);
    this.declare(params, start);
    for (const point of new Set(Object.values(initial))) start.leadTo(new Point(INITIAL_STATE)).leadTo(point);
    for (const item of items) this.addItem(item);
    for (const state of plan.states.values())
      for (const competitors of competingGroups(state)) this.addEarlierGuardFacts(competitors);
    this.routes = new Routes(start, plan.check);
  }

  pointsOf(state: string): StatePoints {
    return this.states.get(state) as StatePoints;
  }

  at(item: CompiledItem): ItemPoints {
    return this.items.get(item) as ItemPoints;
  }

  private addState(state: CompiledState): void {
    const entered = new Point();
    const pointIf = (isUsed: boolean) => (isUsed && this.statesWithTasks.has(state.name) ? new Point() : entered);
    this.states.set(state.name, {
      entered,
      done: pointIf(state.done.length > 0),
      shifted: pointIf(state.manual.size > 0),
    });
    if (!state.isFinal || state.end === 'failed') entered.leadTo(this.failed);
    else if (state.output === undefined) entered.leadTo(this.completed);
  }

  private addItem(item: CompiledItem): void {
    const offered = new Point();
    const sources = sourcesOf(item).filter((source) => !this.shadows.get(source)?.has(item));
    const exit = item.on === undefined ? 'shifted' : item.on === 'done' ? 'done' : 'entered';
    for (const source of sources) this.pointsOf(source)[exit].leadTo(offered);

    const after = (point: Point, isNeeded: unknown) => (isNeeded ? point.leadTo(new Point()) : point);
    const triggered = after(offered, typeof item.on === 'object');
    const chosen = after(triggered, item.when);
    const applied = after(chosen, item.set ?? item.assign ?? item.clear);
    const sent = applied.leadTo(new Point(item.stateName));
    this.items.set(item, { offered, triggered, chosen, applied, sent });

    if (isSignalItem(item)) this.addWrite(item.on.signal, triggered);
    if (item.on === undefined) this.addRequest(item, sources, triggered);
    for (const fact of this.plan.check.guardOf(item)?.ifTrue ?? []) addTo(this.facts, fact, chosen);
    for (const result of Object.keys(item.assign ?? {})) this.addWrite(result, applied);
    for (const result of item.clear ?? [])
      if (!Object.hasOwn(item.assign ?? {}, result)) addTo(this.removals, result, applied);
    for (const param of Object.keys(item.set ?? {})) {
      this.declaredParams.add(param);
      addTo(this.facts, factAbout('present', ['params', param]), applied);
    }

    const target = this.plan.targetOf(item);
    for (const action of target?.isFinal ? [] : item.actions) {
      if (action.kind !== 'emit') this.addAction(item, action);
    }
    if (target) this.enter(item, target, sent);
    else for (const result of directResultsOf(item)) this.addAfter(this.writers, result, item);
  }

  /**
   * The points from which an item's writes are visible. A reminder leads nowhere in the graph, so for it these are the
   * points of the states that it stays in.
   */
  pointsAfter(item: CompiledItem): Point[] {
    if (item.stateName !== undefined) return [this.at(item).sent];
    if (this.plan.check.routeSteps <= 0) return [];
    const points = sourcesOf(item).flatMap((source) => [...new Set(Object.values(this.pointsOf(source)))]);
    this.plan.check.routeSteps -= 20 * points.length;
    return points;
  }

  private addAfter<Key>(places: Map<Key, Point[]>, result: Key, item: CompiledItem): void {
    for (const point of this.pointsAfter(item)) addTo(places, result, point);
  }

  /** A request's `result` goes under its task's name, or under the new state's if it has no task. */
  private addRequest(item: CompiledItem, sources: string[], point: Point): void {
    this.declare(item.params, point);
    if (item.form || !sources.some((source) => this.statesWithTasks.has(source)))
      this.addWrite(item.stateName ?? '', point);
    else addTo(this.writers, item.stateName, point);
  }

  private addAction(item: CompiledItem, action: Action): void {
    const result = resultNameOf(action);
    this.addAfter(this.writers, action.name === undefined && isComputed(result) ? undefined : result, item);
    if (this.plan.stepResults.get(result) === 'own' && this.plan.targetOf(item)?.isInLoop)
      addTo(this.removals, result, this.at(item).sent);
    if (!action.optional || action.forEach !== undefined) return;
    this.addAfter(this.nulls, result, item);
    if (action.detached || !this.plan.targetOf(item)?.awaitsTasks) this.lateNulls.add(result);
  }

  private enter(item: CompiledItem, target: CompiledState, sent: Point): void {
    const { entered, done, shifted } = this.pointsOf(target.name);
    const attached = attachedTo(item);
    sent.leadTo(entered);
    if (done !== entered) {
      const { join = Infinity } = target;
      const awaitsAll = attached.some(({ forEach }) => forEach) ? join === Infinity : join >= attached.length;
      // A fan-out's list of results exists even if `join` did not wait for all tasks. The unfinished ones are null.
      const finished = attached.filter(({ forEach }) => awaitsAll || forEach);
      this.finish(finished, sent, done);
    }
    if (shifted !== entered) {
      // If the state has one task and no `done` item, the shift is taken to be that task's report, so its result
      // exists.
      const isReported = attached.length === 1 && !attached[0]?.forEach && target.done.length === 0;
      this.finish(isReported ? attached : [], sent, shifted);
    }
  }

  private finish(actions: Action[], sent: Point, exit: Point): void {
    const finished = actions.length > 0 ? sent.leadTo(new Point()) : sent;
    finished.leadTo(exit);
    const byResult = new Map<string, Action[]>();
    for (const action of actions) addTo(byResult, resultNameOf(action), action);
    for (const [result, sameName] of byResult) {
      if (!this.plan.check.coversAllCases(sameName)) continue;
      addTo(this.facts, factAbout('present', ['results', result]), finished);
      if (!sameName.some(({ optional }) => optional))
        addTo(this.facts, factAbout('notNull', ['results', result]), finished);
    }
  }

  private addWrite(result: string, point: Point): void {
    addTo(this.writers, result, point);
    for (const kind of ['present', 'notNull'] as const) addTo(this.facts, factAbout(kind, ['results', result]), point);
  }

  /** An item is tried only after the guards before it were false, so what that proves is known at the item. */
  private addEarlierGuardFacts(competitors: CompiledItem[]): void {
    const known = new Set<Fact>();
    for (const item of competitors) {
      if (this.plan.check.routeSteps < 0) return;
      this.plan.check.routeSteps -= 10 * known.size;
      // With several sources, the earlier items differ from one to the next.
      if (known.size > 0 && (typeof item.fromState === 'string' || item.fromState.length === 1)) {
        for (const fact of known) addTo(this.facts, fact, this.at(item).triggered);
      }
      for (const fact of this.plan.check.guardOf(item)?.ifFalse ?? []) known.add(fact);
    }
  }

  private declare(schema: Json | undefined, point: Point): void {
    if (!isJsonObject(schema)) return;
    for (const param of isJsonObject(schema.properties) ? Object.keys(schema.properties) : [])
      this.declaredParams.add(param);
    for (const param of Array.isArray(schema.required) ? schema.required : []) {
      if (typeof param !== 'string') continue;
      this.declaredParams.add(param);
      addTo(this.facts, factAbout('present', ['params', param]), point);
    }
    for (const part of Array.isArray(schema.allOf) ? schema.allOf : []) this.declare(part, point);
  }
}
