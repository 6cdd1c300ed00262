/**
 * What must always hold. It goes by the plans, by what consumers were sent and answered, and by what the API shows:
 * never by the engine's own counters, stacks or flags.
 */
import { durationMs } from '../../../src/common/time/duration.ts';
import { LIMITS } from './plans.ts';

export const hasEnded = ({ phase }) => ['completed', 'failed', 'cancelled'].includes(phase);
const hasFailed = ({ phase }) => phase === 'failed' || phase === 'cancelled';
const isLive = ({ status }) => status === 'open' || status === 'held';

export function ensure(holds, rule: string, subject?) {
  if (!holds) throw new Error(`${rule}: ${JSON.stringify(subject)}`);
}

export class Oracle {
  private readonly pipelines = new Map();
  private readonly tasks = new Map();
  /** By task id, for each task that a consumer has been sent. */
  private readonly ledger = new Map();
  private readonly usedSignals = new Set();
  private readonly mayRerun = new Set();
  /** Tasks that had begun at a `commit`, and pipelines that were cancelled with `undo: false`. */
  private readonly spared = new Set();
  private readonly rateTimes = [];
  private commits = 0;
  private changes = 0;
  /** The report that is being decided. */
  private pending;

  /** `seen` counts what the runs have reached, so that a test can tell that they are not idle. */
  constructor(
    private readonly actions,
    private readonly seen = new Map(),
  ) {}

  isClaimed({ id, attempt }) {
    return this.ledger.get(id).claims.has(attempt);
  }

  claimed({ id, attempt }) {
    const entry = this.ledger.get(id);
    ensure(--entry.runsLeft >= 0, 'a claimed task ran twice', id);
    entry.claims.add(attempt);
    entry.unknown.add(attempt);
    this.count('claim');
  }

  rerunAllowed({ id, child }) {
    if (this.ledger.has(id)) this.ledger.get(id).runsLeft = 1;
    this.mayRerun.add(id);
    if (child?.pipelineId) for (const task of this.tasksOf(child.pipelineId)) this.rerunAllowed(task);
  }

  /** A report is booked before its commit is judged, as that commit may already act on it. */
  reporting(message, command, submit) {
    this.pending = { message, command };
    const refusal = submit();
    this.pending = undefined;
    return refusal;
  }

  repeating(submit) {
    const before = this.changes;
    const refusal = submit();
    ensure(this.changes === before, 'a repeated report took effect again');
    ensure(!refusal || refusal.code === 'STALE_TASK', 'a repeated report was refused', refusal?.message);
    this.count('repeat');
  }

  committed({ plan, pipeline, changedTasks, effects, now }) {
    this.commits += 1;
    if (this.pending) this.book(this.pending, changedTasks);
    const before = this.pipelines.get(pipeline.id) ?? { ...pipeline, phase: 'running', sequence: 0, enteredAt: now };
    for (const [key, value] of Object.entries(before.params)) {
      ensure(pipeline.params[key] === value, 'a param changed', key);
    }
    const shown = ({ phase, sequence, params, results }) => JSON.stringify([phase, sequence, params, results]);
    if (shown(before) !== shown(pipeline)) this.changes += 1;
    const isRetried = effects.some(({ entry }) => entry?.kind === 'retry');
    ensure(
      pipeline.sequence === before.sequence || !hasEnded(before) || isRetried,
      'an ended pipeline moved',
      pipeline,
    );
    this.checkTransactions(before, pipeline, effects);
    if (isRetried && pipeline.parent && hasFailed(before)) this.count('child resumed');
    if (effects.some(({ entry }) => entry?.detail.undo === false)) this.spared.add(pipeline.id);
    const commits = ({ transaction: { cause, fromState, toState } = {} }) => {
      const entering = plan.definition.items.filter(({ stateName }) => toState && stateName === toState);
      const taken = cause === 'force' ? entering : entering.filter((item) => item.fromState === fromState);
      return taken.length > 0 && taken.every(({ commit }) => commit);
    };
    if (effects.some(commits)) this.noteCommit(pipeline);
    this.pipelines.set(pipeline.id, pipeline);

    const sent = [...changedTasks.values()].filter((task) => this.noteTask(task, now, isRetried));
    ensure(pipeline.phase !== 'paused' || sent.length === 0, 'a paused pipeline sent a task', sent);
    for (const task of sent) if (task.name.startsWith('un-') && task.attempt === 1) this.checkUndoOrder(task);
    if (sent.length > 0) this.checkLimits(sent);
    if (pipeline.phase !== before.phase) this.count(pipeline.phase);
    if (hasFailed(pipeline) && !hasFailed(before)) this.checkAllUndone(pipeline, 'when it ended');
  }

  /** No outbox message, message or timer is left. */
  atRest(records) {
    for (const { pipeline, plan, tasks } of records) {
      if (hasFailed(pipeline)) this.checkAllUndone(pipeline, 'in the end', true);
      const live = [...tasks.values()].filter(isLive);

      // A child that has timed out keeps its place while it is stuck undoing its work.
      const holdsPlace = (task) => this.childOf(task) && (isLive(task) || this.hasStuckLine(this.childOf(task)));
      for (const task of live) {
        const isBehindSibling =
          task.status === 'held' && [...tasks.values()].some((other) => other.name === task.name && holdsPlace(other));
        const child = this.childOf(task);
        const waitsForChild = child && (!hasEnded(child) || this.hasStuckLine(child));
        ensure(isBehindSibling || waitsForChild, 'a task is left with nothing to move it', task);
      }
      if (pipeline.phase === 'compensating') ensure(this.hasStuckLine(pipeline), 'compensation stalled', pipeline);
      if (pipeline.phase !== 'running') continue;
      const exits = plan.definition.items.filter(({ fromState }) => fromState === pipeline.state);
      const canBeMoved = exits.some(({ on }) => on === undefined || on.signal);
      const waitsForChildren = live.length > 0 && [...tasks.values()].some(holdsPlace);
      ensure(canBeMoved || waitsForChildren, 'a running pipeline has nothing that could move it', pipeline);
    }
  }

  private book({ message: { id, attempt }, command }, changedTasks) {
    const entry = this.ledger.get(id);
    this.pending = undefined;
    // A shift that is refused outright says nothing about its task.
    if (command.op === 'shift' && !changedTasks.has(id)) return;
    // One that leaves its task open has done the work, though.
    if (command.op === 'shift' && changedTasks.get(id).status === 'open') return void entry.unknown.add('refused');
    const wasUnknown = entry.unknown.delete(attempt);
    if (command.op === 'fail' || (entry.succeeded && !wasUnknown)) return;
    entry.results.push(command.result);
    Object.assign(entry, { succeeded: true, isLate: entry.isLate || this.tasks.get(id).status !== 'open' });
    if (entry.undoSent) this.count('success after its undo');
    entry.undoSent = entry.undone = false;
    const undone = this.ledger.get(entry.undoes);
    if (undone?.undoSent === id) undone.undone = true;
  }

  private noteCommit(pipeline) {
    this.count('commit');
    for (const { id, child } of this.tasksOf(pipeline.id)) {
      this.spared.add(id);
      if (!child && this.ledger.get(id)?.succeeded) this.ledger.get(id).isFinal = true;
    }
  }

  private tasksOf(pipelineId) {
    return [...this.tasks.values()].filter((task) => task.pipelineId === pipelineId);
  }

  /** The tasks of a pipeline and of its descendants that may have run, and have not been undone. */
  private workLeftBy(pipelineId) {
    return this.tasksOf(pipelineId).flatMap((task) => {
      if (task.role === 'undo' || task.role === 'hook') return [];
      if (task.child)
        return task.succeeded && this.actions.get(task.name).compensate ? [] : this.workLeftBy(task.child.pipelineId);
      const entry = this.ledger.get(task.id);
      return entry && (entry.succeeded || entry.unknown.size > 0) && !entry.undone && !entry.isLate ? [task.id] : [];
    });
  }

  private checkTransactions(before, pipeline, effects) {
    let { sequence, enteredAt } = before;
    for (const { transaction } of effects) {
      if (!transaction) continue;
      const { cause, trigger, createdAt, results } = transaction;
      ensure(transaction.sequence === ++sequence, 'a transaction is out of turn', transaction);
      if (cause === 'timer') {
        const dueAt = trigger.startsWith('after')
          ? enteredAt + durationMs(trigger.slice(6))
          : pipeline.createdAt + 20_000;
        ensure(createdAt >= dueAt, 'a timer fired early', transaction);
      } else if (cause === 'signal') {
        ensure(!this.usedSignals.has(results.go), 'a signal was used twice', transaction);
        this.usedSignals.add(results.go);
      }
      enteredAt = createdAt;
      this.count(cause === 'failed' ? 'on failed' : cause);
    }
    ensure(pipeline.sequence === sequence, 'a shift wrote no transaction', pipeline);
  }

  /** Returns whether the task has just been sent. */
  private noteTask(task, now, isRetried) {
    const before = this.tasks.get(task.id);
    this.tasks.set(task.id, task);
    if (before?.status !== task.status || before.attempt !== task.attempt) this.changes += 1;
    if (before?.status === 'done' || (before?.status === 'abandoned' && !isRetried)) {
      ensure(task.status === before.status, 'a closed task changed', task);
    }
    const replaced = before?.child?.pipelineId;
    if (replaced && replaced !== task.child.pipelineId && this.pipelines.has(replaced)) {
      this.count('child replaced');
      ensure(this.mayRerun.has(task.id) || this.workLeftBy(replaced).length === 0, 'a new child repeats work', task);
    }
    if (task.queueName === null) return false;
    if (task.status === 'done')
      ensure(task.result === this.ledger.get(task.id).results[0], 'not the first success', task);
    const known = this.ledger.get(task.id);
    if (known && !isLive(task) && !task.undo?.stacked) known.leftUndoStack = true;
    if (task.status !== 'open' || task.attempt === before?.attempt) return false;
    // Its pipeline failed before it had done anything, and was retried. Its work dates from now.
    if (known?.leftUndoStack && known.unknown.size === 0)
      Object.assign(known, { sentAt: this.commits, leftUndoStack: false });

    const action = this.actions.get(task.name);
    const { id, pipelineId } = task;
    const entry = known ?? {
      ...{ id, pipelineId, action, sentAt: this.commits, runsLeft: 1, results: [] },
      ...{ unknown: new Set(), claims: new Set(), undoes: task.payload.undo?.taskId.slice(5) },
    };
    this.ledger.set(id, entry);
    if (action.idempotent !== false) entry.unknown.add(task.attempt);
    if (action.rate) this.rateTimes.push(now);
    return true;
  }

  private checkLimits(sent) {
    const open = [...this.tasks.values()].filter(({ status }) => status === 'open');
    const limited = open.filter(({ name }) => this.actions.get(name).concurrency);
    ensure(limited.length <= LIMITS.concurrency.max, 'a concurrency limit was passed', limited);
    const [oldest, newest] = [this.rateTimes.at(-1 - LIMITS.rate.max), this.rateTimes.at(-1)];
    ensure(oldest === undefined || newest - oldest >= durationMs(LIMITS.rate.per), 'a rate was passed');
    for (const { name, element, pipelineId, sequence } of sent) {
      const { maxParallel = Infinity, optional } = this.actions.get(name);
      const together = open.filter((task) => element && task.element?.fanOutId === element.fanOutId);
      // Once a list has been gathered or its visit is over, the elements that a person revives go out at once.
      const mayBeClosed = optional || sequence !== this.pipelines.get(pipelineId).sequence;
      const counted = together.filter(({ attempt }) => !mayBeClosed || attempt === 1);
      ensure(counted.length <= maxParallel, 'maxParallel was passed', together);
    }
  }

  private owed(pipelineId) {
    const mayHaveRun = ({ succeeded, unknown }) => succeeded || unknown.size > 0;
    return [...this.ledger.values()].filter(
      (each) => each.pipelineId === pipelineId && each.action.compensate && mayHaveRun(each),
    );
  }

  private checkUndoOrder(undo) {
    const others = [...this.tasks.values()].filter(
      ({ id, pipelineId }) => pipelineId === undo.pipelineId && id !== undo.id,
    );
    ensure(!others.some((task) => task.name.startsWith('un-') && isLive(task)), 'two undos at once', undo);
    this.count('undo');
    const { undoes } = this.ledger.get(undo.id);
    if (this.childOf(this.tasks.get(undoes))) return;
    const entry = this.ledger.get(undoes);
    ensure(entry, 'an undo of what was never sent', undo);
    ensure(!entry.isFinal, 'committed work was undone', undo);
    const owed = this.owed(undo.pipelineId);
    // A limit can hold an undo back, and a late report can overtake it meanwhile.
    const mayBeOvertaken = this.actions.get(undo.name).concurrency || this.actions.get(undo.name).rate;
    ensure(mayBeOvertaken || (owed.includes(entry) && !entry.undoSent), 'a needless undo', undo);
    const newer = owed.filter(
      (other) => other.sentAt > entry.sentAt && !other.undone && !other.isLate && !this.spared.has(other.id),
    );
    // A task that is revived after a `commit` has run later than it was first sent.
    ensure(entry.isLate || this.spared.has(entry.id) || newer.length === 0, 'an undo came before a newer one', undo);
    entry.undoSent = undo.id;
  }

  /** A pipeline may end while a late success is still being undone: that is settled `inTheEnd`. */
  private checkAllUndone(pipeline, when, inTheEnd = false) {
    if (this.spared.has(pipeline.id)) return;
    const left = this.owed(pipeline.id).filter(
      ({ id, undone, isLate }) => !undone && !this.spared.has(id) && (inTheEnd || !isLate),
    );
    ensure(left.length === 0, `work was not undone ${when}`, left[0]?.id);
    for (const task of this.tasks.values()) {
      if (task.pipelineId !== pipeline.id || task.role === 'detached' || task.role === 'hook') continue;
      const child = this.childOf(task);
      if (!child || this.spared.has(task.id)) continue;
      if (child.phase === 'stuck' && child.error) continue;
      ensure(hasEnded(child), `a child was still under way ${when}`, child);
      if (child.phase === 'cancelled' && task.status === 'done') this.count('completed child undone');
      this.checkAllUndone(child, `in a child, ${when}`, inTheEnd);
    }
  }

  private childOf(task) {
    return this.pipelines.get(task.child?.pipelineId);
  }

  private hasStuckLine(pipeline) {
    const children = [...this.pipelines.values()].filter(({ parent }) => parent?.pipelineId === pipeline.id);
    return pipeline.phase === 'stuck' || children.some((child) => this.hasStuckLine(child));
  }

  private count(what) {
    this.seen.set(what, (this.seen.get(what) ?? 0) + 1);
  }
}
