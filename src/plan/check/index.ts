import { INITIAL_STATE, sourcesOf } from '../compile.ts';
import type { PlanDefinition } from '../schema.ts';

export type Finding = { code: string; path: string; message: string; example?: string[] };

export function checkPlan(definition: PlanDefinition): { errors: Finding[]; warnings: Finding[] } {
  const starts = definition.items.some((item) => item.stateName && sourcesOf(item).includes(INITIAL_STATE));
  const noStart = { code: 'NO_START', path: 'items', message: 'Nothing leaves INIT. Add an item from "INIT".' };
  return { errors: starts ? [] : [noStart], warnings: [] };
}
