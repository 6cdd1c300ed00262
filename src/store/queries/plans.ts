/** Plans as rows, uncached, because `isDeprecated` can change. */
import { eq, isNotNull } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { Queryable } from '../database/index.ts';
import { plans } from '../schema/index.ts';
import { given, listing, type PageRequest, readPage } from './page.ts';

export type PlanRow = typeof plans.$inferSelect;

const NEWEST_FIRST = listing(plans, 'descending', [plans.id], [plans.description, plans.definition]);
const BY_VERSION = { ...NEWEST_FIRST, keys: [plans.version] };

export async function findPlan({ orm }: Queryable, id: string): Promise<PlanRow | undefined> {
  const [row] = await orm.select().from(plans).where(eq(plans.id, id));
  return row;
}

export function listPlans(db: Queryable, name: string | undefined, page: PageRequest): Promise<Page<PlanRow>> {
  const filters = [isNotNull(plans.version), given(eq, plans.name, name)];
  return readPage(db, name === undefined ? NEWEST_FIRST : BY_VERSION, filters, page);
}
