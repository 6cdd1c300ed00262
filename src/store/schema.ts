/**
 * JSON is stored as text: `jsonb` refuses NUL and rewrites numbers. Times are epoch milliseconds. A row has columns
 * for what queries filter on, and the rest of the engine's value in `detail`. There are no foreign keys: they would
 * cost a look-up and a lock for each row of each commit.
 */
export * from './schema/bulk-jobs.ts';
export * from './schema/coordination.ts';
export * from './schema/counts.ts';
export * from './schema/files.ts';
export * from './schema/history.ts';
export * from './schema/outboxes.ts';
export * from './schema/pipelines.ts';
export * from './schema/plans.ts';
export { shiftline } from './schema/shared.ts';
