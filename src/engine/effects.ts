/** What a decision asks of the world beyond its own pipeline and tasks. It all commits with them, or not at all. */

import type { JsonObject } from '../common/json/exact.ts';
import type { Actor } from '../common/model/permissions.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { SensitivePaths } from '../plan/sensitive-paths.ts';
import type { SystemCommand } from './commands.ts';
import type { DataChange, JournalEntry, Transaction } from './history.ts';
import type { ChildPlan, Limit, Parent, Secrets } from './model.ts';

export interface StartChild {
  op: 'startChild';
  pipelineId: string;
  plan: ChildPlan;
  params: JsonObject;
  secrets?: Secrets;
  parent: Parent;
  originId?: string;
  initiator: Actor;
  trace?: TraceContext;
}

/**
 * Wake the pipelines that listen to this key: a signal and a listener that commit together do not see each other. With
 * `youngerThan`, only those that started after that pipeline.
 */
export type OfferSignals = { op: 'offerSignals'; name: string; key: string; youngerThan?: string };

/** `data` is JSON text, and `sourceId` the pipeline that emitted it. The event's id is its outbox message's. */
export type PlanEvent = { op: 'event'; name: string; data: string; sourceId: string; planName: string };

/** Tell the pipeline's ended children of their new marks. Each entry is for the children of one action. */
export type HideInChildren = {
  op: 'hideInChildren';
  pipelineId: string;
  news: { name: string; marks?: SensitivePaths }[];
};

/** A command for another pipeline. It is delivered at least once. */
export type OutboxMessage =
  | StartChild
  | OfferSignals
  | PlanEvent
  | HideInChildren
  | Extract<
      SystemCommand,
      { op: 'cancelChild' | 'undoChild' | 'retryChild' | 'childEnded' | 'hide' | 'admit' | 'wake' }
    >;

export interface OutboxEntry {
  id: string;
  /** The outbox message that must be delivered first. */
  afterId?: string;
  outboxMessage: OutboxMessage;
}

export type Effect =
  | { kind: 'transaction'; transaction: Transaction }
  | { kind: 'journal'; entry: JournalEntry }
  | { kind: 'data'; change: DataChange }
  | ({ kind: 'outbox' } & OutboxEntry)
  | { kind: 'permitAsked'; id: string; taskId: string; limit: Limit }
  /** A rate permit that was `used` goes on counting for the length of its window. */
  | { kind: 'permitReturned'; id: string; limit: Limit; used: boolean }
  | { kind: 'signalUsed'; id: string }
  /** The key's signals that expired in a pause of `ms` are to wait that much longer, but not for a later pipeline. */
  | { kind: 'signalsExtended'; name: string; key: string; pausedAt: number; ms: number }
  /** The pipeline no longer listens to the key. */
  | { kind: 'keyLeft'; name: string; key: string };
