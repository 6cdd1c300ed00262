/** The signals that wait at a key, as people look them up. */
import { eq, like } from 'drizzle-orm';
import { actionsOf, inlinePlanOf } from '../../plan/compile.ts';
import type { PlanDefinition } from '../../plan/schema.ts';
import { declaredPaths, mergeAll, mergePaths, type SensitivePaths } from '../../plan/sensitive-paths.ts';
import { isWaiting, signalAddress, signalFromRow } from '../coordination/signals.ts';
import type { Queryable } from '../database/index.ts';
import type { PlanCatalog } from '../plans/catalog.ts';
import { plans, signals } from '../schema/index.ts';
import { given, listing, mapPage, type PageRequest, readPage } from './page.ts';

const OLDEST_FIRST = listing(signals, 'ascending', [signals.id], [signals.payload]);

export async function listSignals(
  database: Queryable,
  request: PageRequest & { name?: string; key?: string },
  now: number,
) {
  const { name, key } = request;
  const filters =
    name !== undefined && key !== undefined
      ? [eq(signals.address, signalAddress(name, key))]
      : [given(eq, signals.name, name), given(eq, signals.key, key)];
  const page = await readPage(database, OLDEST_FIRST, [...filters, isWaiting(now)], request);
  return mapPage(page, ({ name, key, planName, ...row }) => ({
    ...signalFromRow(row),
    name: name ?? undefined,
    key: key ?? undefined,
    planName,
  }));
}

/** All that any stored plan calls sensitive. */
export async function readSensitiveOfPlans(
  { orm }: Queryable,
  catalog: PlanCatalog,
): Promise<SensitivePaths | undefined> {
  const rows = await orm.select({ id: plans.id }).from(plans).where(like(plans.definition, '%"sensitive"%'));
  let paths: SensitivePaths | undefined;
  for (const { id } of rows) paths = mergePaths(paths, sensitiveWithChildren((await catalog.get(id)).definition));
  return paths;
}

function sensitiveWithChildren(definition: PlanDefinition): SensitivePaths | undefined {
  const children = actionsOf(definition).flatMap((action) => inlinePlanOf(action) ?? []);
  return mergeAll([declaredPaths(definition.sensitive ?? []), ...children.map(sensitiveWithChildren)]);
}
