import { bigint } from 'drizzle-orm/pg-core';
import { shiftline } from './shared.ts';

/** The highest of these is added to every position in the feed. Each import adds one: see `../feed/positions.ts`. */
export const feedOffsets = shiftline.table('feed_offsets', {
  value: bigint('value', { mode: 'number' }).primaryKey(),
});
