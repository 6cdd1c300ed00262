/** Reads a pipeline's records as the commands that it received, in the order of their arrival. */

import { type Json, type JsonObject, own } from '../common/json/exact.ts';
import type { Failure } from '../common/model/fields.ts';
import { publicId, uuidOf } from '../common/model/ids.ts';
import type { History, JournalEntry, ReplayFacts, Transaction } from '../engine/history.ts';
import type { Task, TaskWithOutcome } from '../engine/model.ts';
import type { StateMap } from '../engine/operator/migrate.ts';
import type { Redactor } from '../redaction/redactor.ts';

export type Migration = { op: 'migrate'; sequence: number; fromPlanId: string; planId: string; stateMap: StateMap };
export type ShiftInput = { op: 'shift'; transaction: Transaction; params: JsonObject; result: Json | undefined };

/** `task` is a key from `TaskKeys`. */
export type Input =
  | { op: 'succeed'; task: string; result: Json | undefined; setsResult: boolean }
  | ({ op: 'die'; task: string; error: Failure } & ReplayFacts['dead'])
  | { op: 'retryTask'; task: string }
  | ({ op: 'signal'; name: string; payload: Json } & Pick<ReplayFacts, 'expiresAt' | 'lacks'>)
  | { op: 'pause' | 'resume' | 'cancel' }
  | { op: 'retry'; error: Failure | null }
  | { op: 'force'; sequence: number; toState: string }
  | ShiftInput
  | Migration;

/** A signal that was sent to a key is on record only where it was used: in this visit, after this many reminders. */
export type UsedSignal = {
  name: string;
  key: string;
  payload: Json;
  sequence: number;
  reminders: number;
  position: number;
} & Pick<ReplayFacts, 'olderArrivals'>;

/** One without inputs is a wake-up. */
export interface RecordedCommand {
  sequence: number;
  at: number;
  inputs: Input[];
  usedSignals: UsedSignal[];
  /** It took an automatic item. */
  makesMove?: true;
}

export interface Script {
  commands: RecordedCommand[];
  /** `triggers` are those of the items that were taken. */
  visits: { leaving?: Transaction; reminders: number; triggers: Set<string | undefined> }[];
  tasks: Map<string, TaskWithOutcome>;
}

/** Names tasks so that a replay's can be matched with the recorded ones. Give it them oldest first. */
export class TaskKeys {
  private readonly counts = new Map<string, number>();
  private sequence = 0;

  next({ sequence, name, element }: Pick<Task, 'sequence' | 'name' | 'element'>): string {
    if (sequence !== this.sequence) this.counts.clear();
    this.sequence = sequence;
    const key = JSON.stringify([sequence, name, element?.index]);
    const count = this.counts.get(key) ?? 0;
    this.counts.set(key, count + 1);
    return key + count;
  }
}

export function migrationsIn(journal: JournalEntry[]): Migration[] {
  return journal.filter(({ kind }) => kind === 'migrate').map(migrationOf);
}

function migrationOf({ sequence, detail }: JournalEntry): Migration {
  const planOf = (id: Json | undefined) => uuidOf('plan', String(id)) ?? '';
  const stateMap = detail.stateMap as StateMap;
  return { op: 'migrate', sequence, fromPlanId: planOf(detail.fromPlanId), planId: planOf(detail.planId), stateMap };
}

export function initialParams({ pipeline, transactions, journal }: History): JsonObject {
  const added = new Set(transactions.flatMap(({ params }) => Object.keys(params)));
  for (const { kind, detail } of journal) {
    if (kind === 'reminder') for (const key of Object.keys(detail.params ?? {})) added.add(key);
  }
  return Object.fromEntries(Object.entries(pipeline.params).filter(([key]) => !added.has(key)));
}

/** What one row tells of the command that wrote it. */
interface Trace {
  arrival: number | undefined;
  at: number;
  input?: Input;
  used?: Omit<UsedSignal, 'reminders' | 'position'>;
  reminder?: string;
  wasInBacklog?: true;
}

/** The times decide only among rows of version 0.1.0. A command's inputs come before the moves that it made. */
const byArrival = (left: Trace, right: Trace) =>
  (left.arrival ?? 0) - (right.arrival ?? 0) || left.at - right.at || +!left.input - +!right.input;

/** Yields after each row. The first command is the start. */
export function* scriptOf(history: History, redactor: Redactor): Generator<void, Script> {
  const { pipeline, transactions } = history;
  const { traces, tasks } = yield* tracesOf(history, redactor);
  const script: Script = { commands: [], visits: [], tasks };
  const begin = (sequence: number, at: number): RecordedCommand => {
    const next = { sequence, at, inputs: [], usedSignals: [] };
    script.commands.push(next);
    return next;
  };
  let command = begin(0, pipeline.createdAt + (pipeline.startDelayMs ?? 0));
  let position = 0;
  for (const [sequence, ofVisit] of traces.entries()) {
    const leaving = sequence < pipeline.sequence ? transactions[sequence] : undefined;
    const visit = { leaving, reminders: 0, triggers: new Set([leaving?.trigger]) };
    script.visits.push(visit);
    let previous: Trace | undefined;
    for (const trace of ofVisit.sort(byArrival)) {
      const { arrival, at, input, used, reminder } = trace;
      const isSameCommand = previous?.input && previous.arrival === arrival && previous.at === at;
      const isInit = input?.op === 'shift' && sequence === 0 && !previous && at === command.at;
      // A move that followed from a command at once is made by that command in the replay too.
      if (input ? !isSameCommand && !isInit : at !== command.at && !trace.wasInBacklog) command = begin(sequence, at);
      if (input) command.inputs.push(input);
      if (used) command.usedSignals.push({ ...used, reminders: visit.reminders, position: ++position });
      if (reminder !== undefined) {
        visit.reminders += 1;
        visit.triggers.add(reminder);
        command.makesMove = true;
      }
      previous = trace;
      yield;
    }
    const leftAt = leaving?.createdAt ?? pipeline.ending?.beganAt ?? command.at;
    if (leftAt !== command.at) command = begin(sequence, leftAt);
    if (command.sequence === sequence && leaving && leaving.cause !== 'shift' && leaving.cause !== 'force')
      command.makesMove = true;
    yield;
  }
  return script;
}

/** By visit. */
function* tracesOf({ pipeline, transactions, journal, tasks: allTasks }: History, redactor: Redactor) {
  const traces = Array.from({ length: pipeline.sequence + 1 }, (): Trace[] => []);
  const { visit, updatedAt, ending } = pipeline;
  // Rows that are newer than the pipeline as it was read, or than its ending, are left out.
  const counts = ({ arrival = 0, at }: Trace) =>
    (visit.arrivals ? arrival < visit.arrivals : at <= updatedAt) && at <= (ending?.beganAt ?? at);
  const add = (sequence: number, trace: Trace) =>
    (sequence < pipeline.sequence || counts(trace)) && traces[sequence]?.push(trace);
  const keys = new TaskKeys();
  const tasks = new Map<string, TaskWithOutcome>();
  const byId = new Map<Json | undefined, { task: TaskWithOutcome; key: string }>();
  for (const stored of allTasks) {
    const task = stored.result === undefined ? stored : { ...stored, result: redactor.taskResult(stored) };
    const key = keys.next(task);
    byId.set(publicId('task', task.id), { task, key });
    tasks.set(key, task);
    yield;
  }

  for (const entry of journal) {
    const { kind, sequence, arrival, createdAt: at, expiresAt, lacks, wasInBacklog, olderArrivals } = entry;
    if (kind === 'resend') continue;
    const detail = redactor.detail(entry);
    const named = byId.get(entry.detail.taskId);
    // An ending that has begun to undo work is final, and a later retry is one of the undoing.
    if (named?.task.role === 'undo') break;
    const error = detail.error as Failure;
    const trace: Trace = { arrival, at };
    if (kind === 'reminder') trace.reminder = String(detail.trigger);
    else if (kind === 'migrate') trace.input = migrationOf(entry);
    else if (kind === 'force') trace.input = { op: kind, sequence, toState: String(detail.toState) };
    else if (kind === 'signal') {
      const signal = { name: String(detail.name), payload: detail.payload ?? null };
      if (detail.key === undefined) trace.input = { op: kind, ...signal, expiresAt, lacks };
      else
        Object.assign(trace, { used: { ...signal, key: String(detail.key), sequence, olderArrivals }, wasInBacklog });
    } else if (kind === 'attemptFailed') {
      // Version 0.1.0 did not mark a last attempt.
      const isLast = entry.dead ?? (named?.task.status === 'dead' && named.task.attempt === detail.attempt);
      if (named && isLast)
        trace.input = { op: 'die', task: named.key, error, awaitsPerson: named.task.awaitsPerson, ...entry.dead };
    } else if (named) trace.input = { op: 'retryTask', task: named.key };
    else trace.input = kind === 'retry' ? { op: kind, error } : { op: kind };
    add(sequence, trace);
    yield;
  }

  for (const [key, task] of tasks) {
    const { status, arrival, result, setsResult = result !== undefined } = task;
    if (status !== 'done') continue;
    const input = { op: 'succeed', task: key, result, setsResult } as const;
    const { sequence, at } = placeOfSuccess(task, transactions, ending?.beganAt);
    add(sequence, { arrival, at, input });
    yield;
  }

  for (const transaction of transactions.slice(0, pipeline.sequence)) {
    const { cause, sequence, arrival, keptAt, createdAt, toState, results = {} } = transaction;
    if (cause !== 'shift') continue;
    const result = own(results, toState) === undefined ? undefined : redactor.results(results, transaction)[toState];
    const input = { op: cause, transaction, params: redactor.params(transaction.params), result };
    add(sequence - 1, { arrival, at: keptAt ?? createdAt, input });
    yield;
  }
  return { traces, tasks };
}

/** Version 0.1.0 recorded no visit for a success, and set `updatedAt` again when it undid the task. */
function placeOfSuccess(task: TaskWithOutcome, transactions: Transaction[], endedAt = Infinity) {
  const { doneInSequence, sequence, updatedAt, role, name } = task;
  const leaving = transactions[sequence];
  if (doneInSequence !== undefined || leaving?.revision !== undefined)
    return { sequence: doneInSequence ?? sequence, at: updatedAt };
  if (role === 'awaited' || own(leaving?.results, name) !== undefined)
    return { sequence, at: Math.min(updatedAt, leaving?.createdAt ?? endedAt) };
  let found = sequence;
  while ((transactions[found]?.createdAt ?? Infinity) < updatedAt) found += 1;
  return { sequence: found, at: updatedAt };
}
