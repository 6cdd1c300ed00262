/** Plans and pages as answers show them. */

import type { Page, PlanAnswer } from '../api/answers.ts';
import { isoTime } from '../common/duration.ts';
import { publicId } from '../common/ids.ts';
import { stringifyJson } from '../common/json.ts';
import type { Finding } from '../plan/check/index.ts';
import type { PlanRow } from '../store/queries/plans.ts';
import { parseStored } from '../store/rows.ts';

export function withDefinition(objectText: string, definitionText: string): string {
  return `${objectText.slice(0, -1)},"planDefinition":${definitionText}}`;
}

export function planText(plan: PlanRow, warnings?: Finding[]): string {
  const fields: Omit<PlanAnswer, 'planDefinition'> = {
    id: publicId('plan', plan.id),
    name: plan.name,
    version: plan.version,
    description: parseStored(plan.description),
    isDeprecated: plan.isDeprecated,
    createdAt: isoTime(plan.createdAt),
  };
  return withDefinition(stringifyJson({ ...fields, warnings }), plan.definition);
}

export function pageText<Item>(page: Page<Item>, itemText: (item: Item) => string): string {
  return `{"items":[${page.items.map((item) => itemText(item)).join()}],"nextCursor":${JSON.stringify(page.nextCursor)}}`;
}
