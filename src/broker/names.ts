/** Where consumers may publish their reports. Every task message names it as `replyTo`. */
export const REPLY_QUEUE = 'shiftline.replies';

/** Holds the messages that could not be used, each with a `reason` header. */
export const PARKED_QUEUE = 'shiftline.parked';

/** A durable fanout exchange that tells consumers which tasks to stop working on. */
export const CANCELLATIONS_EXCHANGE = 'shiftline.cancellations';

/** A durable topic exchange that gets every event, with its name as the routing key. */
export const EVENTS_EXCHANGE = 'shiftline.events';
