import { index, text, uuid } from 'drizzle-orm/pg-core';
import { millis, shiftline } from './shared.ts';

/** The outbox for work across pipelines. An outbox message is written with its cause, and deleted with its effect. */
export const outboxMessages = shiftline.table(
  'letters',
  {
    id: uuid('id').primaryKey(),
    /** The outbox message that must be delivered before this one. */
    afterId: uuid('after_id'),
    /** The pipeline that wrote it, which is not purged before it has been delivered. */
    senderId: uuid('sender_id'),
    /** When any replica may deliver it, because its writer evidently has not. */
    dueAt: millis('due_at').notNull(),
    body: text('body').notNull(),
  },
  (table) => [index('letters_due').on(table.dueAt)],
);

/** Events that the broker has not confirmed. */
export const unsentEvents = shiftline.table(
  'unsent_events',
  { id: uuid('id').primaryKey(), dueAt: millis('due_at').notNull(), body: text('body').notNull() },
  (table) => [index('unsent_events_due').on(table.dueAt)],
);
