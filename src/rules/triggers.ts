/** How a cron tick, an event or a queue message becomes an init. */

import { isJsonObject, type Json, type JsonObject } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { hasEnded } from '../common/model/statuses.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { Pipeline } from '../engine/model.ts';
import { type TriggerKind, triggerActor } from '../engine/start.ts';
import type { CronTrigger } from '../plan/trigger-schema.ts';
import type { Init, Origin } from './commands.ts';

export interface Firing extends Pick<Origin, 'once' | 'isRetaken'> {
  kind: TriggerKind;
  params: JsonObject | undefined;
  trace?: TraceContext;
}

export function initFor(planName: string, { kind, params, ...origin }: Firing): { command: Init; origin: Origin } {
  // A refused queue message is parked, where its sender can find it. Nobody would hear of a tick's or event's refusal.
  const keepsRefusal = kind !== 'queue';
  return {
    command: { op: 'init', plan: { name: planName }, params, keepsRefusal },
    origin: { actor: triggerActor(kind), ...origin },
  };
}

/** A message without an id starts a pipeline each time that it is delivered. */
export function messageFiring(queue: string, body: Json, messageId: string | undefined): Firing {
  if (!isJsonObject(body)) throw new Refusal('BAD_REQUEST', 'The body must be a JSON object, to be the params.');
  return { kind: 'queue', params: body, once: messageId ? `${queue}\n${messageId}` : undefined };
}

/** Undefined where the tick is skipped, because the schedule's last run has not ended. */
export function tickFiring(
  trigger: CronTrigger,
  once: string,
  lastRun: Pick<Pipeline, 'id' | 'phase'> | undefined,
): Firing | undefined {
  if (lastRun && trigger.overlap !== 'allow' && !hasEnded(lastRun.phase)) return undefined;
  return { kind: 'cron', params: trigger.params, once };
}
