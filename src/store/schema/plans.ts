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

/** The triggers and the MCP tool of each plan name's newest live version, rewritten with every change of versions. */
export const planTriggers = shiftline.table(
  'entrances',
  {
    kind: text('kind', { enum: ['cron', 'event', 'queue', 'mcp'] }).notNull(),
    /** The event's or the queue's name, or a hash of the schedule. */
    key: text('key').notNull(),
    planName: text('plan_name').notNull(),
    planId: uuid('plan_id').notNull(),
    /** The rest is a schedule's. */
    trigger: text('trigger'),
    tickAt: millis('tick_at'),
    /** The tick, or the end of the lease of the replica that is firing it. */
    dueAt: millis('due_at'),
    lastPipelineId: uuid('last_pipeline_id'),
  },
  (table) => [
    primaryKey({ columns: [table.kind, table.key, table.planName] }),
    index('entrances_by_plan').on(table.planName),
    index('entrances_due').on(table.dueAt).where(sql`${table.dueAt} is not null`),
  ],
);
