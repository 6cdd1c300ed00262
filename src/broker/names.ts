/** Where consumers may publish their reports. Every task message names it as `replyTo`. An exchange has the same name. */
export const REPLY_QUEUE = 'shiftline.replies';

/** Where other installations on the virtual host send the reports that they do not know. */
export const ownReplyQueue = (installationId: string) => `${REPLY_QUEUE}.${installationId}`;

/** A durable fanout exchange that leads to every installation's own reply queue. */
export const INSTALLATIONS_EXCHANGE = 'shiftline.installations';

/** Where services that know nothing of Shiftline answer. A queue's name goes on with its format and its installation. */
export const ANSWER_QUEUES = 'shiftline.answers.';
export const answerQueue = (format: string, installationId: string) => `${ANSWER_QUEUES}${format}.${installationId}`;

/** Holds the messages that could not be used, each with a `reason` header. An exchange has the same name. */
export const PARKED_QUEUE = 'shiftline.parked';

/** A durable fanout exchange that tells consumers which tasks to stop working on. */
export const CANCELLATIONS_EXCHANGE = 'shiftline.cancellations';

/** A durable topic exchange that gets every event, with its name as the routing key. */
export const EVENTS_EXCHANGE = 'shiftline.events';

/** Begins the name of each queue that Shiftline binds to a user's exchange. */
export const TRIGGER_QUEUE_PREFIX = 'shiftline.triggers.';

/** The fanout exchange that leads to one of Shiftline's own queues. RabbitMQ grants the right to publish by exchange. */
export function exchangeFor(queue: string): string | undefined {
  if (queue === REPLY_QUEUE || queue === PARKED_QUEUE) return queue;
  return queue.startsWith(ownReplyQueue('')) ? INSTALLATIONS_EXCHANGE : undefined;
}
