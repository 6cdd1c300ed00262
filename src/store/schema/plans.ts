import { sql } from 'drizzle-orm';
import { boolean, index, integer, primaryKey, text, uniqueIndex, uuid } from 'drizzle-orm/pg-core';
import { millis, shiftline } from './shared.ts';

export const plans = shiftline.table(
  'plans',
  {
    id: uuid('id').primaryKey(),
    name: text('name').notNull(),
    /** Null for a child plan written inline in another, which is never listed or started by name. */
    version: integer('version'),
    /** JSON text, like the definition. */
    description: text('description').notNull(),
    definition: text('definition').notNull(),
    /** A hash of the description and definition. If null, it is filled in when the name is next registered. */
    digest: text('digest'),
    isDeprecated: boolean('is_deprecated').notNull().default(false),
    createdAt: millis('created_at').notNull(),
  },
  (table) => [uniqueIndex('plans_name_version').on(table.name, table.version)],
);

/**
 * What can start each plan name's newest live version: its `triggers`, and its MCP tool. The rows are rewritten whenever
 * a version is added or deprecated. They have nothing to do with SQL triggers, or with the `on` of a plan's items.
 */
export const planTriggers = shiftline.table(
  'plan_triggers',
  {
    kind: text('kind', { enum: ['cron', 'event', 'queue', 'mcp'] }).notNull(),
    /** The event's or the queue's name, or a hash of the schedule. */
    key: text('key').notNull(),
    planName: text('plan_name').notNull(),
    planId: uuid('plan_id').notNull(),
    /** The columns from here on are only for schedules. This one is the plan's cron trigger, as JSON. */
    trigger: text('trigger'),
    tickAt: millis('tick_at'),
    /** Equal to `tickAt`, except while a replica fires the tick: then it is the end of that replica's lease. */
    dueAt: millis('due_at'),
    lastPipelineId: uuid('last_pipeline_id'),
  },
  (table) => [
    primaryKey({ columns: [table.kind, table.key, table.planName] }),
    index('plan_triggers_by_plan').on(table.planName),
    index('plan_triggers_due').on(table.dueAt).where(sql`${table.dueAt} is not null`),
  ],
);
