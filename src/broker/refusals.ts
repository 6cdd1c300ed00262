/** Reading the errors with which RabbitMQ closes a channel. */

export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;
export const RESOURCE_LOCKED = 405;

export type AmqpError = Error & { code?: number };

/** The broker's own words, without what amqplib puts around them. */
export function reasonOf({ message }: Error): string {
  return /with message "(.*)"$/s.exec(message)?.[1] ?? message;
}

/** The user's topic permissions forbid a routing key. The broker's words quote it, and it may be sensitive. */
export const isTopicRefusal = ({ code, message }: AmqpError) =>
  code === ACCESS_REFUSED && /access to topic/.test(message);

/** The broker's `max_message_size`, if the error is about a message above it. */
export function sizeLimitIn({ message }: Error): number | undefined {
  const limit = /larger than (?:configured )?max size (\d+)/.exec(message)?.[1];
  return limit === undefined ? undefined : Number(limit);
}
