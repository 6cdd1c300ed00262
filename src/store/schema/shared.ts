import { bigint, pgSchema } from 'drizzle-orm/pg-core';

export const shiftline = pgSchema('shiftline');

export const millis = (name: string) => bigint(name, { mode: 'number' });
