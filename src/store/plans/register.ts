import { and, desc, eq, isNotNull, isNull, max, type SQL, sql } from 'drizzle-orm';
import { type Json, parseJson, stringifyJson } from '../../common/json/exact.ts';
import { newId } from '../../common/model/new-id.ts';
import { digest, type RequestKey } from '../../rules/idempotency.ts';
import { claimIdempotencyKey } from '../coordination/idempotency.ts';
import type { Database, Queryable } from '../database/index.ts';
import { addFileKeys } from '../files/files.ts';
import { findPlan, type PlanRow } from '../queries/plans.ts';
import { lookups, plans } from '../schema/index.ts';
import { lockPlanName, syncPlanTriggers } from './sync-triggers.ts';

interface NewVersion {
  name: string;
  description: string | null;
  /** As it was sent, and already checked. */
  definition: Json;
  hasSignalTriggers: boolean;
  /** Whether to compare it with every version, and not only the latest. */
  ifNew: boolean;
}

interface Registration {
  plan: PlanRow;
  /** The version that the name starts, unless all are deprecated. */
  currentVersion: number | null;
}

/** A definition may be megabytes long. */
const BODIES_READ_AT_ONCE = 20;

const versionsOf = (name: string, condition?: SQL) => and(eq(plans.name, name), isNotNull(plans.version), condition);

/**
 * Stores the name's next version, unless it equals a stored one, even a deprecated one: a program
 * that registers its plans at each start must not undo an operator's deprecation.
 */
export function registerPlan(database: Database, wanted: NewVersion, requestKey?: RequestKey): Promise<Registration> {
  const { name } = wanted;
  const wantedDigest = digest(wanted.description, wanted.definition);
  return database.transaction(async (tx) => {
    await lockPlanName(tx, name);
    await fillDigests(tx, name);
    const latest = (await highestVersion(tx, name)) ?? 0;
    const [equal] = await tx.orm
      .select({ id: plans.id })
      .from(plans)
      .where(
        and(versionsOf(name, wanted.ifNew ? undefined : eq(plans.version, latest)), eq(plans.digest, wantedDigest)),
      )
      // Of several equal versions, one that can still be started.
      .orderBy(plans.isDeprecated, desc(plans.version))
      .limit(1);

    const id = equal?.id ?? newId(tx.now());
    const firstId = requestKey ? await claimIdempotencyKey(tx, requestKey, id) : id;
    if (!equal && firstId === id) {
      await tx.orm.insert(plans).values({
        id,
        name,
        version: latest + 1,
        description: stringifyJson(wanted.description),
        definition: stringifyJson(wanted.definition),
        digest: wantedDigest,
        hasEventPatterns: true,
        hasSignalTriggers: wanted.hasSignalTriggers,
        createdAt: tx.now(),
      });
      await keepFiles(tx, id, wanted.definition);
      await syncPlanTriggers(tx, name);
    }
    const plan = (await findPlan(tx, firstId)) as PlanRow;
    return { plan, currentVersion: await highestVersion(tx, name, eq(plans.isDeprecated, false)) };
  });
}

/** Keeps the files that a definition names, for ever: a plan is never purged. */
async function keepFiles({ orm }: Queryable, planId: string, definition: Json): Promise<void> {
  const keys = new Set<string>();
  addFileKeys(keys, stringifyJson(definition));
  if (keys.size === 0) return;
  await orm.insert(lookups).select(sql`select unnest(${sql.param([...keys])}::text[]), ${planId}::uuid`);
}

async function highestVersion({ orm }: Queryable, name: string, condition?: SQL): Promise<number | null> {
  const [row] = await orm
    .select({ version: max(plans.version) })
    .from(plans)
    .where(versionsOf(name, condition));
  return row?.version ?? null;
}

/** For the versions that 0.1.0 stored. A migration cannot do it, since the hash is of our own canonical JSON. */
async function fillDigests({ orm }: Queryable, name: string): Promise<void> {
  for (;;) {
    const rows = await orm
      .select()
      .from(plans)
      .where(versionsOf(name, isNull(plans.digest)))
      .limit(BODIES_READ_AT_ONCE);
    for (const { id, description, definition } of rows) {
      await orm
        .update(plans)
        .set({ digest: digest(parseJson(description), parseJson(definition)) })
        .where(eq(plans.id, id));
    }
    if (rows.length < BODIES_READ_AT_ONCE) return;
  }
}
