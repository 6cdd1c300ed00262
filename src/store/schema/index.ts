/**
 * JSON is stored as text: `jsonb` refuses NUL and rewrites numbers. Times are epoch milliseconds. A row has columns
 * for what queries filter on, and the rest of the engine's value in `detail`. What a commit writes has no foreign
 * keys: they would cost a look-up and a lock for each row.
 */
export * from './bulk-jobs.ts';
export * from './coordination.ts';
export * from './feed-offsets.ts';
export * from './installations.ts';
export * from './pipelines.ts';
export * from './plans.ts';
export * from './queues.ts';
export { shiftline } from './shared.ts';
export * from './uploads.ts';
