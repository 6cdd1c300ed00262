/** From a filter as users write it to one that the store can run. */

import { and, eq, like } from 'drizzle-orm';
import type { z } from 'zod';
import { requireUuid } from '../../api/fields.ts';
import type { pipelineFilter } from '../../api/queries.ts';
import { ifGiven } from '../../common/if-given.ts';
import { Refusal } from '../../common/model/errors.ts';
import { didYouMean, quote } from '../../common/text/suggest.ts';
import type { Queryable } from '../database/index.ts';
import type { PlanCatalog } from '../plans/catalog.ts';
import { plans } from '../schema/index.ts';
import { given } from './page.ts';
import type { PipelineFilter } from './pipeline-filter.ts';
import { awaitingPerson, readPlaces } from './places.ts';

export async function readPipelineFilter(
  written: z.output<typeof pipelineFilter>,
  database: Queryable,
  catalog: PlanCatalog,
): Promise<PipelineFilter> {
  const { planName, state, phase, overdue, correlationId, param } = written;
  const filter: PipelineFilter = {
    ...{ planName, state, phase, overdue, correlationId, param },
    planId: ifGiven(written.planId, (id) => requireUuid('plan', id)),
    parentId: ifGiven(written.parentId, (id) => requireUuid('pipeline', id)),
    createdAfter: ifGiven(written.createdAfter, Date.parse),
    createdBefore: ifGiven(written.createdBefore, Date.parse),
  };
  if (param) await assertSearchable(Object.keys(param), filter, database, catalog);
  if (written.awaiting) filter.runningIn = await awaitingPerson(await readPlaces(database), catalog);
  return filter;
}

/** Searching by a param that is not indexed would find nothing, which would read as "there is none". */
async function assertSearchable(names: string[], filter: PipelineFilter, { orm }: Queryable, catalog: PlanCatalog) {
  const inScope = [given(eq, plans.name, filter.planName), given(eq, plans.id, filter.planId)];
  const rows = await orm
    .select({ id: plans.id })
    .from(plans)
    .where(and(...inScope, like(plans.definition, '%"searchable"%')));
  const searchable = new Set<string>();
  for (const { id } of rows.reverse()) {
    for (const name of (await catalog.get(id)).definition.searchable ?? []) searchable.add(name);
    if (names.every((name) => searchable.has(name))) return;
  }
  const missing = names.find((name) => !searchable.has(name));
  if (missing === undefined) return;
  const scope = filter.planName === undefined ? 'no such plan' : `no version of ${quote(filter.planName)}`;
  const hint = didYouMean(missing, searchable);
  throw new Refusal(
    'BAD_REQUEST',
    `The param ${quote(missing)} cannot be searched: ${inScope.some(Boolean) ? scope : 'no plan'} lists it in "searchable".${hint}`,
  );
}
