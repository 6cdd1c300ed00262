/**
 * What the engine decides about. Every value is immutable and plain JSON: a decision replaces a pipeline or a task,
 * and never edits one. Times are epoch milliseconds and ids are bare uuids. Fields that are rarely needed are
 * optional, which keeps stored rows small.
 */

import type { Json, JsonObject } from '../common/json/exact.ts';
import type { Failure } from '../common/model/fields.ts';
import type { Actor } from '../common/model/permissions.ts';
import type { Phase, RunState, TaskStatus } from '../common/model/statuses.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import { type ForeignFormat, type Format, isForeign } from '../plan/amqp.ts';
import type { Compensation, PlanDefinition } from '../plan/schema.ts';
import type { SensitivePaths } from '../plan/sensitive-paths.ts';
import type { ShiftArrival, TaskArrival } from './history.ts';
import type { TaskMessage } from './message.ts';
import type { CatchUp } from './transitions/catch-up.ts';
import type { StoredScan } from './transitions/scans.ts';
import type { Lazy } from './unread.ts';

export interface Pipeline {
  id: string;
  planId: string;
  planName: string;
  state: string;
  phase: Phase;
  sequence: number;
  params: JsonObject;
  results: JsonObject;
  /** How many changes params and results have had. The store can give them as they were after any change. */
  revision: number;
  correlationId: string | null;
  createdAt: number;
  /** How long after `createdAt` it began to run, as a child does. */
  startDelayMs?: number;
  updatedAt: number;
  endedAt: number | null;
  /** When the current visit began. */
  enteredAt: number;
  output?: Json;
  /** Why it fails, has failed or was cancelled. */
  error?: StoredFailure;
  /** Why it is stuck. */
  problem?: StoredFailure;
  /** Its work kept killing replicas. It shows as stuck for this cause, and `phase` is the one that it returns to. */
  setAside?: { phase: Phase; cause: StoredFailure };
  initiator: Actor;
  idempotencyKey?: string;
  parent?: Parent;
  /** For a child: its task's id, or the origin of the pipeline that it continues. Signals treat it as that old. */
  originId?: string;
  deadlineAt?: number;
  pausedAt?: number;
  visit: Visit;
  /** A state in `entered` has had one visit, unless `visits` gives its count. */
  entered?: string[];
  visits: Record<string, number>;
  /** The visit that set each result. Kept only where a task of an earlier visit may report, and must not replace it. */
  resultSequences?: Record<string, number>;
  /**
   * In a loop: the states of this round, each with the results that it wrote, and the results left by earlier rounds.
   */
  round?: { route: { state: string; sequence?: number; results: string[] }[]; stale: string[] };
  /** The size of params plus results. */
  dataBytes: number;
  /** Signals sent to its id that no item has used yet, oldest first. */
  signals?: Signal[];
  /** How far each state has got through the signals that its guards reject. */
  signalScans?: Record<string, StoredScan>;
  /** Set while it has waiting signals left to examine. */
  catchUp?: CatchUp;
  /** Fan-outs whose results are still to be gathered, by the id of their first task. */
  fanOuts?: Record<string, FanOut>;
  /** The top of the stack of tasks to undo. Each names the one below it, so the stack costs nothing to store. */
  undoTop?: string;
  /** A child whose work so far can all be undone. */
  reversible?: true;
  ending?: Ending;
  /** Absent while it holds nothing sensitive. */
  secrets?: Secrets;
  /** The span that started it, where that belongs to a trace that someone records. */
  trace?: TraceContext;
}

/** A pipeline without the data that can make it large. */
export type Outline = Omit<Pipeline, 'params' | 'results'>;

/** A `verbatim` error is never searched for secrets: no consumer wrote it, and it may quote a caller's guess at one. */
export type StoredFailure = Failure & { verbatim?: true };

/**
 * Which parts of a value are sensitive, as four sets of paths. The field names are stored, and must not change.
 * `marks` and `echoes` are hidden from everyone, except in an action's explicit `input`. The two fields of `Provenance`
 * affect only what people are shown.
 */
export interface Sensitivity extends Origins {
  /**
   * The paths that a plan's `sensitive` lists, and what was computed from them. They hold for every value that a name
   * ever has, and for every element of a list.
   */
  marks?: SensitivePaths;
}

/** The paths that hold for one value only, and not for later ones of its name. They name a list's elements by index. */
export interface Origins extends Provenance {
  /** Where a report repeats a secret from its task's input, and what was computed from such a repetition. */
  echoes?: SensitivePaths;
}

export interface Provenance {
  /** What a consumer reported, and copies of it. These parts are searched for secret texts before they are shown. */
  reported?: SensitivePaths;
  /** What was computed from a secret text in a report. People are not shown it, but consumers get it. */
  withheld?: SensitivePaths;
}

/** What is sensitive in a pipeline. Its paths begin with `params`, `results` or `output`. */
export interface Secrets extends Sensitivity {
  /**
   * The secret texts that are not found under `marks`: replaced results, computed inputs, and other pipelines' secrets.
   */
  texts?: string[];
  /** `reported`, for the transactions from before the pipeline had any secret. */
  reportedEarlier?: SensitivePaths;
  /** Since when `Origins` are recorded; 0 means from the start. Version 0.1.0 recorded none, and left this out. */
  tracksOriginsSince?: number;
}

export interface Visit {
  fromState?: string;
  /** How many commands have been given an `arrival`. */
  arrivals?: number;
  /** How many tasks it awaits, and how many of those are done, or optional and dead. */
  awaited?: number;
  finished?: number;
  /** How many of its tasks are dead, detached and optional ones aside, and the one whose error is shown. */
  dead?: number;
  deadTaskId?: string;
  /** How many of the dead wait for a person. */
  deadAwaitingPerson?: number;
  /** Timers that have not fired, earliest first. One whose item failed is tried again, but wakes nothing. */
  timers?: { trigger: string; dueAt: number; failed?: true }[];
  /** The due times of the timers that had fired before a migration. */
  firedAt?: number[];
  /** The keys that it listens to. */
  signalKeys?: SignalKey[];
  /** The outcomes already handled by an item that stays in the state, so that it is not taken again. */
  spent?: ('done' | 'failed')[];
  /** It took too many automatic items in a row, and takes none until a person moves it. */
  halted?: true;
  /** The results that have changed since the last transaction. */
  newResults?: string[];
  /** A consumer's shift that came during a pause. */
  keptShift?: KeptShift;
  /** An id made when its tasks reached their outcome during a pause. It orders that move among those that wait. */
  outcomeId?: string;
  /** Maps the `nextStates` of messages already sent to their names after a migration. */
  renamed?: Record<string, string>;
}

export type SignalKey = { trigger: string; name: string; key: string };

export interface KeptShift extends ShiftArrival {
  id: string;
  toState: string;
  params?: JsonObject;
  /** Where its params repeat a secret. */
  echoes?: SensitivePaths;
  actor: Actor;
}

export interface Parent {
  pipelineId: string;
  taskId: string;
  /** How many pipelines above this one wait for it. */
  depth: number;
  /**
   * How many of the parent's retries have reached it. Outbox messages between the two carry it, so that old ones are
   * ignored.
   */
  retries?: number;
}

/** A pipeline on its way to `failed` or `cancelled`, or there. */
export interface Ending {
  phase: 'failed' | 'cancelled';
  /** Children told to cancel that have not yet ended. */
  openChildren: number;
  beganAt: number;
  /** The timers that had not fired, for a retry to start again. */
  timers?: Visit['timers'];
  /** The tasks of the visits before this one have still to be stopped: there were too many for one command. */
  stopsBefore?: number;
  /** It gave up tasks of earlier visits, which a retry could not find again. */
  stoppedEarlierWork?: true;
  /** The undo under way, or dead. */
  undoTaskId?: string;
  undidSomething?: true;
  /** An operator has asked that nothing more be undone. */
  skipsUndo?: true;
  /** A trigger's start was refused, and the pipeline is only the record of that. */
  neverStarted?: true;
  /** It has reached its end once. A late success can still bring another undo. */
  reached?: true;
  /** It had completed, and its parent waits on this task for its work to be undone. */
  undoneForTaskId?: string;
}

export interface Signal {
  id: string;
  name: string;
  payload: Json;
  sender?: Actor;
  expiresAt?: number;
}

export interface FanOut {
  name: string;
  sequence: number;
  total: number;
  /** Tasks that are held or open. */
  live: number;
  /** Tasks that are done, or optional and dead. */
  finished: number;
  /** How many bytes its results so far would add to the pipeline's data. */
  resultBytes: number;
  maxParallel: number;
  /** The next task that `maxParallel` holds back. */
  nextHeldId?: string;
}

/**
 * - `awaited`: its state waits for it.
 * - `unawaited`: nothing waits, but the pipeline is stuck if the task ends dead.
 * - `detached`: nothing waits, and it does not matter if the task ends dead.
 * - `hook`: an `onFailure` action, detached from a pipeline that has already ended.
 * - `undo`: it compensates another task.
 */
export type TaskRole = 'awaited' | 'unawaited' | 'detached' | 'hook' | 'undo';
export type LimitKind = 'concurrency' | 'rate';

export interface Task extends TaskArrival {
  id: string;
  pipelineId: string;
  name: string;
  /** Null for a child pipeline. For an exchange, its lane. */
  queueName: string | null;
  addressName: string | null;
  /** A computed routing key, for people to read. Absent where it may be sensitive. */
  shownRoutingKey?: string;
  status: TaskStatus;
  /** How often it has been released. */
  attempt: number;
  /** The visit that it belongs to. */
  sequence: number;
  role: TaskRole;
  createdAt: number;
  updatedAt: number;
  /** Its message, or its child's params. Dropped once it is done. */
  payload: Lazy<TaskMessage | JsonObject> | null;
  /** False where its message is known not to be `sensitive`, so that a report need not read it. */
  mayBeSensitive?: false;
  /** It went out with values that have since become sensitive, so its report may repeat any secret. */
  mayRepeatSecrets?: true;
  /** More has become sensitive since its message was stored, and must be hidden whenever that is read. */
  mustRedactAgain?: true;
  policy?: Policy;
  optional?: true;
  heldBy?: 'retry' | 'handler' | 'maxParallel' | 'pause' | LimitKind;
  /** When its retry delay or its attempt runs out. */
  dueAt?: number;
  /** When the latest attempt began, unless that was at `createdAt`. */
  releasedAt?: number;
  /** The current attempt's first heartbeat or claim. */
  startedAt?: number;
  claimId?: string;
  /** The permits that it has asked for or holds. */
  permits?: Partial<Record<LimitKind, string>>;
  /**
   * Attempts that do not count against it: those from before it was dead and retried, and those that found no handler.
   */
  forgivenAttempts?: number;
  /** Since when every attempt has reached a consumer that lacks its handler. */
  unhandledSince?: number;
  /** Dead, with `retry.exhausted: "stuck"`. */
  awaitsPerson?: true;
  /** Abandoned after its visit, with a child that its parent may resume. */
  interrupted?: true;
  /** An attempt failed that may have done the work, such as one whose result was refused. */
  outcomeUnknown?: true;
  /** Attempts that ended with no report: they may have done the work, and may yet report. */
  unreported?: number[];
  /** Attempts that ended with no report, and are since known to have done nothing. */
  voided?: number[];
  /** The earlier attempt whose correlation id the latest one has, so that its service can tell a repeat of work in doubt. */
  repeatsAttempt?: number;
  /** The runs that consumers announced after a redelivery or a retry, and have not reported. Oldest first. */
  runs?: { id: string; state: RunState }[];
  succeeded?: true;
  result?: Lazy<Json>;
  /** The places in its result that repeat a secret. */
  echoes?: SensitivePaths;
  /** Of its child's output. Any other task's result is reported as a whole. */
  provenance?: Provenance;
  error?: Lazy<StoredFailure>;
  /** Where its report shifted the pipeline. */
  shiftedTo?: string;
  element?: { fanOutId: string; index: number; nextId?: string };
  child?: Child;
  /** What its child must hide, beyond what the child's own plan says. */
  childSecrets?: Secrets;
  undo?: Undo;
  /** In a traced pipeline with secrets: the parts of its message that come from consumers' reports. */
  reportedParts?: SensitivePaths;
  /** A copy of its pipeline's trace context, because its message is sent without loading the pipeline. */
  trace?: TraceContext;
}

/** A task with what its attempts gave read, for showing it. */
export type TaskWithOutcome = Omit<Task, 'result' | 'error'> & { result?: Json; error?: StoredFailure };

/** A task on its way to a consumer. One that comes from the outbox has its message as JSON text. */
export type Sendable = Omit<Task, 'payload'> & {
  payload: Task['payload'] | string;
  /** This attempt has been leased before. */
  redelivered?: boolean;
  /** Its message was taken for lost, so a consumer may have had it. */
  isResent?: boolean;
};

/** Tasks are stored without a tag. An `onFailure` action that failed before it had a target is of neither kind. */
export const isQueueTask = (task: Task): task is Task & { queueName: string } => task.queueName !== null;
/** Its service knows nothing of Shiftline, and so may not drop a repeated message. */
export const isForeignTask = ({ policy }: Pick<Task, 'policy'>) => isForeign(policy?.amqp?.format);
/** Undefined unless the task asks such a service for an answer. */
export function answerFormatOf({ policy }: Pick<Task, 'policy'>): ForeignFormat | undefined {
  const { format, reply = true } = policy?.amqp ?? {};
  return reply && isForeign(format) ? format : undefined;
}
export const isChildTask = (task: Task): task is Task & { child: Child } => task.child !== undefined;

export interface Policy {
  retry?: { maxAttempts: number; delayMs: number; backoff: number; maxDelayMs: number } & Pick<
    NonNullable<Compensation['retry']>,
    'on' | 'except' | 'exhausted'
  >;
  timeoutMs?: number;
  runTimeoutMs?: number;
  mustClaim?: true;
  concurrency?: Limit;
  rate?: Limit;
  /** Set where only RabbitMQ can deliver its message. `routingKey` is as the plan writes it. */
  amqp?: { format: Format; exchange?: string; routingKey?: string; reply?: boolean; failWhen?: string };
}

export interface Limit {
  key: string;
  max: number;
  perMs?: number;
}

export type ChildPlan<Definition = PlanDefinition> =
  { name: string; version?: number } | { name: string; definition: Definition };

export interface Child {
  plan: ChildPlan<Lazy<PlanDefinition>>;
  /** Set at its release. */
  pipelineId?: string;
  /** Started, and the parent has not yet been told of its end. */
  running?: true;
  /** The ending pipeline waits for it to stop. */
  cancelling?: true;
  /** Its plan refused to start it. */
  neverStarted?: true;
  /** How often it has been asked to resume. */
  retries?: number;
  /** Why retrying it could do some work twice. */
  rerunReason?: string;
  /** The next retry is allowed to repeat work. */
  rerun?: true;
  /** It completed, and did work that can be undone. */
  undoable?: true;
}

export interface Undo {
  action?: Compensation;
  input?: Lazy<Json>;
  item?: Lazy<Json>;
  /** The `marks` and `echoes` of `item`. */
  itemMarks?: SensitivePaths;
  itemEchoes?: SensitivePaths;
  /** In a loop: the results that its action reads, as they were when the task was made, or else when its round ended. */
  results?: Lazy<JsonObject>;
  isRoundOver?: true;
  stacked?: true;
  /** The task below it on the stack. */
  belowId?: string;
}
