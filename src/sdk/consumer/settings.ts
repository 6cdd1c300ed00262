/** A consumer's options, checked and completed from the environment. */

import { parseAmqpUrls } from '../../broker/addresses.ts';
import { queueName } from '../../common/model/fields.ts';
import { quote } from '../../common/text/suggest.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import { createLogger, LOG_LEVELS } from '../../logger.ts';
import { createClient } from '../client/index.ts';
import { readDuration } from '../client/settings.ts';
import { Dispatcher } from './dispatcher.ts';
import type { Logger } from './handler.ts';
import type { ConsumerOptions } from './options.ts';

/** AMQP counts unacknowledged messages in 16 bits. */
const MAX_COUNT = 65_535;
/** A lease must outlast a few heartbeats. */
const MIN_LEASE_MS = 1000;

export function consumerLogger({ logger }: Pick<ConsumerOptions, 'logger'>): Logger {
  return logger ?? createLogger(LOG_LEVELS.find((level) => level === process.env.LOG_LEVEL) ?? 'info');
}

export type ConsumerSettings = ReturnType<typeof readConsumerSettings>;

export function readConsumerSettings(options: ConsumerOptions) {
  const { env } = process;
  const { url, apiKey, handlers, middleware, lease = '15s', drainTimeout = '25s' } = options;
  const logger = consumerLogger(options);
  const dispatcher = new Dispatcher({ handlers, middleware, logger, yields: true });
  if (dispatcher.queues.length === 0) throw new TypeError('A consumer needs at least one handler.');
  for (const queue of dispatcher.queues) {
    const [issue] = queueName.safeParse(queue).error?.issues ?? [];
    if (issue) throw new TypeError(`The queue name ${quote(String(queue))} ${issue.message}.`);
  }
  if (readDuration('lease', lease) < MIN_LEASE_MS) throw new TypeError('lease must be at least "1s".');

  const amqpUrl = options.amqpUrl === undefined ? env.AMQP_URL : options.amqpUrl;
  const concurrency = readCount('concurrency', options.concurrency ?? 256);
  return {
    logger,
    warn: sparingWarnings(logger),
    dispatcher,
    queues: dispatcher.queues,
    concurrency,
    lease,
    client: options.client ?? createClient({ url, apiKey }),
    brokerUrls: amqpUrl ? parseAmqpUrls(amqpUrl) : undefined,
    queueType: readQueueType(options.queueType ?? env.AMQP_QUEUE_TYPE),
    prefetch: readCount('prefetch', options.prefetch ?? Math.min(2 * concurrency, MAX_COUNT)),
    isPrefetchGiven: options.prefetch !== undefined,
    drainMs: readDuration('drainTimeout', drainTimeout),
  } as const;
}

/** A typo must not give the default, because a classic queue lives on one node, and its type cannot change. */
function readQueueType(given = ''): 'quorum' | undefined {
  const type = given.trim().toLowerCase();
  if (type === '') return undefined;
  if (type === 'quorum') return type;
  throw new TypeError(`queueType or AMQP_QUEUE_TYPE must be "quorum", or be left unset, and not ${quote(given)}.`);
}

function readCount(option: string, count: number): number {
  if (Number.isInteger(count) && count >= 1 && count <= MAX_COUNT) return count;
  throw new TypeError(`${option} must be a whole number from 1 to ${MAX_COUNT}.`);
}
