/** How a cron tick or a message becomes commands. */

import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from '../common/json/exact.ts';
import { lazy } from '../common/lazy.ts';
import { Refusal } from '../common/model/errors.ts';
import { name as nameSchema } from '../common/model/fields.ts';
import { publicId } from '../common/model/ids.ts';
import { hasEnded } from '../common/model/statuses.ts';
import { catchRefusal } from '../engine/draft.ts';
import type { PlanEvent } from '../engine/effects.ts';
import { refuseNull, wrongValue } from '../engine/evaluate.ts';
import type { Pipeline } from '../engine/model.ts';
import { failureOf } from '../engine/phase.ts';
import { triggerActor } from '../engine/start.ts';
import { Budget, holds, keyText, render, type Scope } from '../plan/expressions/index.ts';
import { matchesTopic } from '../plan/topics.ts';
import type { CronTrigger, Source, Trigger } from '../plan/trigger-schema.ts';
import type { Init, Origin, SignalByKey, Submission } from './commands.ts';

/** An event, a message from the broker, or a webhook's delivery. */
export interface Incoming extends Pick<Origin, 'trace' | 'isRetaken'> {
  source: Source;
  /** Without one, it acts each time that it is delivered. */
  id: string | undefined;
  routingKey: string;
  /** It throws a `Refusal` for an unreadable body. So a `when` can reject such a message by its headers. */
  body(): Json;
  headers(): JsonObject;
}

/** `isLiteral` marks an event's name from version 0.1.0, in which `*` and `#` stand for themselves. */
export type TriggerInForce = Trigger & { isLiteral?: true };

/** Some of a plan's triggers, and the version that they start. */
export interface Subscriber {
  planName: string;
  planId: string;
  triggers: TriggerInForce[];
}

/** What one trigger makes of one message. */
export interface Firing {
  planName: string;
  /** Tells it from the message's other firings for the plan. It stays the same when a version adds other triggers. */
  slot: string;
  /** A refusal if the trigger's expressions failed. */
  submission: Submission | Refusal;
}

export function eventMessage(id: string, { name, data, sourceId, planName }: PlanEvent): Incoming {
  return {
    source: { kind: 'event', name },
    id: publicId('event', id),
    routingKey: name,
    body: lazy(() => parseJson(data)),
    headers: () => ({ pipelineId: publicId('pipeline', sourceId), planName }),
  };
}

function listensTo(trigger: TriggerInForce, { kind, name }: Source, routingKey: string): boolean {
  const wanted = trigger[kind];
  if (kind === 'event' && wanted !== undefined && !trigger.isLiteral) return matchesTopic(wanted, name);
  return wanted === name && (trigger.routingKey === undefined || matchesTopic(trigger.routingKey, routingKey));
}

/** Those of the triggers that pass a test, for each plan that has any. */
export function narrowed(subscribers: Subscriber[], passes: (trigger: TriggerInForce) => boolean): Subscriber[] {
  return subscribers
    .map(({ planName, planId, triggers }) => ({ planName, planId, triggers: triggers.filter(passes) }))
    .filter(({ triggers }) => triggers.length > 0);
}

export const matching = (subscribers: Subscriber[], source: Source, routingKey: string) =>
  narrowed(subscribers, (trigger) => listensTo(trigger, source, routingKey));

/** One for each trigger whose `when` does not reject the message, in the plan's order. */
export function firingsOf({ planName, planId, triggers }: Subscriber, message: Incoming, now: number): Firing[] {
  const mapping = new Mapping(message, now);
  const counts = new Map<string, number>();
  return withoutCopies(triggers).flatMap((trigger) => {
    const { signal = '' } = trigger;
    const count = counts.get(signal) ?? 0;
    const slot = signal || count ? `\n${count} ${signal}` : '';
    const submission = catchRefusal(() => {
      if (!mapping.accepts(trigger)) return undefined;
      const command = signal ? mapping.signal(trigger, planName) : mapping.init(trigger, planId);
      return { command, origin: originOf(message, slot) };
    });
    if (!submission) return [];
    counts.set(signal, count + 1);
    return { planName, slot, submission };
  });
}

const withoutCopies = (triggers: TriggerInForce[]) =>
  triggers.length < 2 ? triggers : [...new Map(triggers.map((each) => [stringifyJson(each), each])).values()];

/**
 * A refused message is parked, and a webhook's sender is told. Nobody would hear of an event's refusal, so this command
 * stores a failed pipeline in its place. Undefined for any other message, and for a refusal that will pass.
 */
export function failureToKeep({ planName, slot }: Firing, event: Incoming, error: unknown): Submission | undefined {
  if (event.source.kind !== 'event' || !(error instanceof Refusal) || willPass(error)) return undefined;
  const params = event.body() as JsonObject;
  const command: Init = { op: 'init', plan: { name: planName }, params, keepsRefusal: true, refusal: failureOf(error) };
  return { command, origin: originOf(event, slot) };
}

/** An outage, or a deprecation that came between the look-up of the triggers and the start. */
export const willPass = ({ code }: Refusal) => code === 'UNAVAILABLE' || code === 'PLAN_DEPRECATED';

function originOf(message: Incoming, slot: string): Origin {
  const { source, id, trace, isRetaken } = message;
  const isFromBroker = source.kind === 'queue' || source.kind === 'exchange';
  return {
    actor: triggerActor(source.kind),
    trace,
    isRetaken,
    isInOrder: isFromBroker,
    once: id ? identityOf(message) + slot : undefined,
    // Stripe's repeats may differ in their bodies.
    onceBody: id && isFromBroker ? message.body() : undefined,
  };
}

function identityOf({ source: { kind, name }, id = '', routingKey }: Incoming): string {
  // Version 0.1.0's records for events and queues have these forms.
  if (kind === 'event') return id;
  if (kind === 'queue') return `${name}\n${id}`;
  // Some publishers give all the messages about one order the order's id.
  return JSON.stringify([kind, name, routingKey, id]);
}

/** Evaluates one plan's triggers for one message. */
class Mapping {
  private readonly budget = new Budget();
  private readonly scope: Scope;

  constructor(
    private readonly message: Incoming,
    now: number,
  ) {
    const seen = {
      id: message.id || null,
      routingKey: message.routingKey,
      get body() {
        return message.body();
      },
      get headers() {
        return message.headers();
      },
    };
    // The checker lets a trigger read only `message` and `now`.
    this.scope = { message: seen, now } as Partial<Scope> as Scope;
  }

  accepts({ when }: Trigger): boolean {
    return when === undefined || holds(when, this.scope, this.budget);
  }

  init({ params: template, correlationId }: Trigger, planId: string): Init {
    const params = this.value(template);
    const keepsRefusal = this.message.source.kind === 'event';
    if (!isJsonObject(params) && !keepsRefusal)
      throw new Refusal('BAD_REQUEST', 'The body must be a JSON object, to be the params.');
    return {
      op: 'init',
      plan: { id: planId },
      params: params as JsonObject,
      correlationId: correlationId && this.text(correlationId),
      keepsRefusal,
    };
  }

  signal({ signal = '', key = '', payload }: Trigger, planName: string): SignalByKey {
    return { op: 'signalByKey', name: signal, key: this.text(key), payload: this.value(payload), planName };
  }

  private value(template: Json | undefined): Json {
    return template === undefined ? this.message.body() : render(template, this.scope, this.budget);
  }

  /** As a listener's key is made, so that `7`, `7.0` and `"7"` agree. */
  private text(template: string): string {
    const { scope, budget } = this;
    const text = render(template, scope, budget, (source, value) => keyText(refuseNull(source, value), budget));
    const { data, error } = nameSchema.safeParse(text);
    if (data === undefined) throw wrongValue(template, `${error?.issues[0]?.message}`);
    return data;
  }
}

/** Undefined where the tick is skipped, because the schedule's last run has not ended. */
export function tickFiring(
  planName: string,
  trigger: CronTrigger,
  once: string,
  lastRun: Pick<Pipeline, 'id' | 'phase'> | undefined,
): Submission | undefined {
  if (lastRun && trigger.overlap !== 'allow' && !hasEnded(lastRun.phase)) return undefined;
  return {
    command: { op: 'init', plan: { name: planName }, params: trigger.params, keepsRefusal: true },
    origin: { actor: triggerActor('cron'), once },
  };
}
