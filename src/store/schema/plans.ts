import { sql } from 'drizzle-orm';
import { boolean, index, integer, primaryKey, text, uniqueIndex, uuid } from 'drizzle-orm/pg-core';
import { leasedUntil, millis, shiftline } from './shared.ts';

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
    /** False where version 0.1.0 stored it: `*` and `#` in the events that trigger it then stand for themselves. */
    hasEventPatterns: boolean('has_event_patterns').notNull().default(false),
    hasSignalTriggers: boolean('has_signal_triggers').notNull().default(false),
    isDeprecated: boolean('is_deprecated').notNull().default(false),
    createdAt: millis('created_at').notNull(),
  },
  (table) => [uniqueIndex('plans_name_version').on(table.name, table.version)],
);

/**
 * Each plan name's `triggers` that are in force, and its MCP tool. The rows are rewritten whenever a version is added or
 * deprecated. They have nothing to do with SQL triggers, or with the `on` of a plan's items.
 */
export const planTriggers = shiftline.table(
  'plan_triggers',
  {
    /** `versions` marks a plan whose older versions have signal triggers, which come and go with their pipelines. */
    kind: text('kind', { enum: ['cron', 'event', 'queue', 'exchange', 'webhook', 'mcp', 'versions'] }).notNull(),
    /** The source's name, or a hash of the schedule. It is empty for the events of a plan that has patterns. */
    key: text('key').notNull(),
    planName: text('plan_name').notNull(),
    planId: uuid('plan_id').notNull(),
    /**
     * As JSON: the schedule, or the list of the source's triggers, which is null where version 0.1.0 stored it. For
     * `versions`, the ids of those that have pipelines under way.
     */
    trigger: text('trigger'),
    /** The columns from here on are only for schedules. */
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

/** The bindings of exchange triggers. One that its plan no longer needs stays until the broker is rid of it. */
export const triggerBindings = shiftline.table(
  'trigger_bindings',
  {
    exchange: text('exchange').notNull(),
    routingKey: text('routing_key').notNull(),
    planName: text('plan_name').notNull(),
    retiredAt: millis('retired_at'),
    /** Set while a replica removes it. */
    leasedUntil: leasedUntil(),
  },
  (table) => [
    primaryKey({ columns: [table.exchange, table.routingKey, table.planName] }),
    index('trigger_bindings_by_plan').on(table.planName),
  ],
);
