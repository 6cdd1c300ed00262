/** Lays a plan out as points, and notes at which of them each param and result becomes known. */
import { isJsonObject, type Json } from '../../common/json.ts';
import { attachedTo, type CompiledItem, type CompiledState, resultNameOf } from '../compile.ts';
import { type Fact, factAbout } from '../expressions/knowledge.ts';
import type { Action } from '../schema.ts';
import { INITIAL_STATE, sourcesOf } from '../sources.ts';
import { isComputed } from './actions.ts';
import type { Shadows } from './choices.ts';
import { addTo, rivalGroups, type Subject } from './context.ts';
import { type ItemPoints, Point, type StatePoints } from './points.ts';
import { Routes } from './routes.ts';

export class Flow {
  readonly states = new Map<string, StatePoints>();
  readonly items = new Map<CompiledItem, ItemPoints>();
  readonly routes: Routes;
  /** Where each fact is certain to hold. */
  readonly facts = new Map<Fact, Point[]>();
  /** From where on each result may exist. The key `undefined` is for results with computed names. */
  readonly makers = new Map<string | undefined, Point[]>();
  /** Where an optional action may leave each result null. */
  readonly nulls = new Map<string, Point[]>();
  /** Those whose action nothing awaits, and which can so turn null in any later state. */
  readonly lateNulls = new Set<string>();
  /** Where each result is removed: by `clear`, or as its step comes round again. */
  readonly removals = new Map<string, Point[]>();
  readonly declaredParams = new Set<string>();

  /** The pipeline has completed with the plan's own `output`; it has failed or been cancelled. */
  readonly completed = new Point();
  readonly failed = new Point();
  readonly #statesWithTasks: Set<string | undefined>;

  constructor(
    readonly plan: Subject,
    readonly shadows: Shadows,
  ) {
    const { items } = plan;
    const { params } = plan.definition;
    this.#statesWithTasks = new Set(items.filter((item) => attachedTo(item).length > 0).map((item) => item.stateName));
    for (const state of plan.states.values()) this.#addState(state);
    const start = new Point();
    const initial = this.pointsOf(INITIAL_STATE);
    this.#declare(params, start);
    for (const point of new Set(Object.values(initial))) start.leadTo(new Point(INITIAL_STATE)).leadTo(point);
    for (const item of items) this.#addItem(item);
    for (const state of plan.states.values()) for (const rivals of rivalGroups(state)) this.#learnFromRivals(rivals);
    this.routes = new Routes(start, plan.check);
  }

  pointsOf(state: string): StatePoints {
    return this.states.get(state) as StatePoints;
  }

  at(item: CompiledItem): ItemPoints {
    return this.items.get(item) as ItemPoints;
  }

  #addState(state: CompiledState): void {
    const entered = new Point();
    const pointIf = (isUsed: boolean) => (isUsed && this.#statesWithTasks.has(state.name) ? new Point() : entered);
    this.states.set(state.name, {
      entered,
      done: pointIf(state.done.length > 0),
      shifted: pointIf(state.manual.size > 0),
    });
    if (!state.isFinal || state.end === 'failed') entered.leadTo(this.failed);
    else if (state.output === undefined) entered.leadTo(this.completed);
  }

  #addItem(item: CompiledItem): void {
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

    if (typeof item.on === 'object' && 'signal' in item.on) this.#make(item.on.signal, triggered);
    if (item.on === undefined) this.#addRequest(item, sources, triggered);
    for (const fact of this.plan.check.guardOf(item)?.ifTrue ?? []) addTo(this.facts, fact, chosen);
    for (const result of Object.keys(item.assign ?? {})) this.#make(result, applied);
    for (const result of item.clear ?? [])
      if (!Object.hasOwn(item.assign ?? {}, result)) addTo(this.removals, result, applied);
    for (const param of Object.keys(item.set ?? {})) {
      this.declaredParams.add(param);
      addTo(this.facts, factAbout('present', ['params', param]), applied);
    }

    const target = this.plan.targetOf(item);
    for (const action of target?.isFinal ? [] : item.actions) {
      if (action.kind !== 'emit') this.#addAction(item, action);
    }
    if (target) this.#enter(item, target, sent);
    else {
      const signal = typeof item.on === 'object' && 'signal' in item.on ? [item.on.signal] : [];
      for (const result of [...signal, ...Object.keys(item.assign ?? {})]) this.#mayLeave(this.makers, result, item);
    }
  }

  /** Where what an item writes first shows. A reminder is a dead end in the graph, so for it that is its own states. */
  pointsAfter(item: CompiledItem): Point[] {
    if (item.stateName !== undefined) return [this.at(item).sent];
    if (this.plan.check.routeSteps <= 0) return [];
    const points = sourcesOf(item).flatMap((source) => [...new Set(Object.values(this.pointsOf(source)))]);
    this.plan.check.routeSteps -= 20 * points.length;
    return points;
  }

  #mayLeave<Key>(places: Map<Key, Point[]>, result: Key, item: CompiledItem): void {
    for (const point of this.pointsAfter(item)) addTo(places, result, point);
  }

  /** A request's `result` goes under its task's name, or under the new state's if it has no task. */
  #addRequest(item: CompiledItem, sources: string[], point: Point): void {
    this.#declare(item.params, point);
    if (item.form || !sources.some((source) => this.#statesWithTasks.has(source)))
      this.#make(item.stateName ?? '', point);
    else addTo(this.makers, item.stateName, point);
  }

  #addAction(item: CompiledItem, action: Action): void {
    const result = resultNameOf(action);
    this.#mayLeave(this.makers, action.name === undefined && isComputed(result) ? undefined : result, item);
    if (this.plan.stepResults.get(result) === 'own' && this.plan.targetOf(item)?.isInLoop)
      addTo(this.removals, result, this.at(item).sent);
    if (!action.optional || action.forEach !== undefined) return;
    this.#mayLeave(this.nulls, result, item);
    if (action.detached || !this.plan.targetOf(item)?.awaitsTasks) this.lateNulls.add(result);
  }

  #enter(item: CompiledItem, target: CompiledState, sent: Point): void {
    const { entered, done, shifted } = this.pointsOf(target.name);
    const attached = attachedTo(item);
    sent.leadTo(entered);
    if (done !== entered) {
      const { join = Infinity } = target;
      const awaitsAll = attached.some(({ forEach }) => forEach) ? join === Infinity : join >= attached.length;
      // A fan-out's list is there after a race too, with nulls for its unfinished tasks.
      this.#finish(
        attached.filter(({ forEach }) => awaitsAll || forEach),
        sent,
        done,
      );
    }
    if (shifted !== entered) {
      // A lone task that nothing else waits for is the one whose consumer shifts.
      const isReported = attached.length === 1 && !attached[0]?.forEach && target.done.length === 0;
      this.#finish(isReported ? attached : [], sent, shifted);
    }
  }

  #finish(actions: Action[], sent: Point, exit: Point): void {
    const finished = actions.length > 0 ? sent.leadTo(new Point()) : sent;
    finished.leadTo(exit);
    const byResult = new Map<string, Action[]>();
    for (const action of actions) addTo(byResult, resultNameOf(action), action);
    for (const [result, namesakes] of byResult) {
      if (!this.plan.check.coversAllCases(namesakes)) continue;
      addTo(this.facts, factAbout('present', ['results', result]), finished);
      if (!namesakes.some(({ optional }) => optional))
        addTo(this.facts, factAbout('notNull', ['results', result]), finished);
    }
  }

  #make(result: string, point: Point): void {
    addTo(this.makers, result, point);
    for (const kind of ['present', 'notNull'] as const) addTo(this.facts, factAbout(kind, ['results', result]), point);
  }

  /** An item is only tried once the guards before it have not held. */
  #learnFromRivals(rivals: CompiledItem[]): void {
    const known = new Set<Fact>();
    for (const item of rivals) {
      if (this.plan.check.routeSteps < 0) return;
      this.plan.check.routeSteps -= 10 * known.size;
      // With several sources, the earlier items differ from one to the next.
      if (known.size > 0 && (typeof item.fromState === 'string' || item.fromState.length === 1)) {
        for (const fact of known) addTo(this.facts, fact, this.at(item).triggered);
      }
      for (const fact of this.plan.check.guardOf(item)?.ifFalse ?? []) known.add(fact);
    }
  }

  #declare(schema: Json | undefined, point: Point): void {
    if (!isJsonObject(schema)) return;
    for (const param of isJsonObject(schema.properties) ? Object.keys(schema.properties) : [])
      this.declaredParams.add(param);
    for (const param of Array.isArray(schema.required) ? schema.required : []) {
      if (typeof param !== 'string') continue;
      this.declaredParams.add(param);
      addTo(this.facts, factAbout('present', ['params', param]), point);
    }
    for (const part of Array.isArray(schema.allOf) ? schema.allOf : []) this.#declare(part, point);
  }
}
