import { boolean, integer, text, uuid } from 'drizzle-orm/pg-core';
import { millis, shiftline } from './shared.ts';

/** What is known of each of the broker's queues that tasks have been sent to. */
export const queues = shiftline.table('queues', {
  name: text('name').primaryKey(),
  /** With `generation`, it names the queue's watch exchange: see `broker/watch.ts`. */
  id: uuid('id').notNull(),
  /** Raised each time that the queue is found to have been deleted, and its messages with it. */
  generation: integer('generation').notNull().default(0),
  /** Whether this generation's watch exchange has been bound. */
  isBound: boolean('is_bound').notNull().default(false),
  /** The release time of the latest task that has been reported. Messages sent before it have had their turn. */
  reportedThrough: millis('reported_through').notNull().default(0),
});
