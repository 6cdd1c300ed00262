/** Actions that go beyond Shiftline's own message on a named queue: to an exchange, with headers, or in another format. */
import type { Action } from './schema.ts';

/** Those of services that know nothing of Shiftline. */
export const FOREIGN_FORMATS = ['json', 'celery', 'nestjs'] as const;
export type ForeignFormat = (typeof FOREIGN_FORMATS)[number];
export type Format = 'task' | ForeignFormat;

export const isForeign = (format: Format = 'task'): format is ForeignFormat => format !== 'task';

/** Whether only RabbitMQ can deliver the action's message. */
export function needsBroker({ exchange, format, headers, contentType }: Action): boolean {
  return isForeign(format) || (exchange ?? headers ?? contentType) !== undefined;
}

/** No plan can name a queue that begins with `amq.`. */
const LANE_PREFIX = 'amq.exchange:';
const MAX_LANE_LENGTH = 255;

/**
 * What stands in for the queue's name in an exchange action's tasks, and so in the outbox, limits and metrics. The
 * routing key is as the plan writes it: a computed one can take any number of values, and may be sensitive.
 */
export function exchangeLane(exchange: string, routingKey = ''): string {
  const lane = `${LANE_PREFIX}${exchange}${routingKey && '/'}${routingKey}`;
  return lane.slice(0, MAX_LANE_LENGTH).replace(/[\p{Cc}\p{Cs}]/gu, ' ');
}

export const isExchangeLane = (queueName: string) => queueName.startsWith(LANE_PREFIX);
