/** What a test sends to triggers, as the messages that a server would make of it. */

import { readJson } from '../../api/read-json.ts';
import type { JsonObject } from '../../common/json/exact.ts';
import { randomToken } from '../../common/random.ts';
import { quote } from '../../common/text/suggest.ts';
import type { Source } from '../../plan/trigger-schema.ts';
import { type Incoming, matching } from '../../rules/triggers.ts';
import { hookMessage } from '../../rules/webhooks.ts';
import { encodeJson } from '../client/encode.ts';
import type { MemoryService } from './memory-service.ts';
import { asClient, overTheWire } from './requests.ts';

/** A queue's name, an exchange with a routing key, an event's name, or a webhook's name. */
export type MessageTarget =
  string | { exchange: string; routingKey?: string } | { event: string } | { webhook: string };

export interface MessageOptions {
  /** The same one again has no effect. For a webhook it is the `webhook-id` of Standard Webhooks. */
  messageId?: string;
  headers?: Record<string, unknown>;
}

function addressOf(target: MessageTarget): Pick<Incoming, 'source' | 'routingKey'> {
  const at = (kind: Source['kind'], name: string, routingKey = name) => ({ source: { kind, name }, routingKey });
  if (typeof target === 'string') return at('queue', target);
  if ('exchange' in target) return at('exchange', target.exchange, target.routingKey ?? '');
  return 'event' in target ? at('event', target.event) : at('webhook', target.webhook, '');
}

/** Gives a message to every trigger that listens to it, and returns the uuids of the pipelines that they start. */
export function publish(service: MemoryService, target: MessageTarget, body: unknown, options: MessageOptions) {
  const { source, routingKey } = addressOf(target);
  const subscribers = matching(service.plans.subscribers, source, routingKey);
  if (subscribers.length === 0) {
    const key = source.kind === 'exchange' ? ` for the routing key ${quote(routingKey)}` : '';
    throw new TypeError(`No plan has a trigger on the ${source.kind} ${quote(source.name)}${key}.`);
  }
  const bytes = Buffer.from(encodeJson(body ?? null));
  const { messageId: id, headers = {} } = options;

  function asDelivery(): Incoming | undefined {
    const given = Object.entries({ 'webhook-id': id ?? randomToken(), ...headers });
    const texts = Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), String(value)]));
    const scheme = subscribers[0]?.triggers[0]?.verify ?? 'standard';
    return hookMessage({ name: source.name, bytes, headers: texts }, scheme, readJson);
  }

  return asClient(() => {
    const sent = {
      source,
      id,
      routingKey,
      body: () => readJson(bytes),
      headers: () => overTheWire(headers) as JsonObject,
    };
    const message = source.kind === 'webhook' ? asDelivery() : sent;
    return message ? service.receive(message, subscribers) : [];
  });
}
