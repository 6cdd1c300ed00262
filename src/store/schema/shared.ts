import { bigint, pgSchema, text } from 'drizzle-orm/pg-core';

export const shiftline = pgSchema('shiftline');

export const millis = (name: string) => bigint(name, { mode: 'number' });

/** Stands for the plan of work that has none, such as a signal to a key, or that version 0.1.0 stored. */
export const NO_PLAN = '-';

/** Due work is found plan by plan, so that one plan's backlog does not hide another's. */
export const planOfWork = () => text('plan_name').notNull().default(NO_PLAN);

/** The end of the row's last lease. It shows whether due work has been taken before: see `isRetaken`. */
export const leasedUntil = () => millis('leased_until');
