import type { z } from 'zod';
import { ExactNumber, type Json } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_PLAN_VALUES } from '../common/model/limits.ts';
import { summarize } from '../common/text/suggest.ts';
import type { Finding } from '../plan/check/index.ts';
import { registerBody } from './bodies.ts';
import { validate } from './validate.ts';

/** Checks the size first, because zod records every fault: 4 MiB of faulty items would take it 15 s and 3 GB. */
export function readRegisterBody(sent: Json): z.output<typeof registerBody> {
  assertPlanFits(sent);
  return validate(registerBody, sent);
}

export function assertPlanFits(sent: Json): void {
  if (countValues(sent) > MAX_PLAN_VALUES) {
    const message = `A plan may hold ${MAX_PLAN_VALUES} JSON values. Split it into child plans, or pass data as params.`;
    throw new Refusal('TOO_LARGE', message, { maxValues: MAX_PLAN_VALUES });
  }
}

export function invalidPlan(errors: Finding[]): Refusal {
  const summary = summarize(errors.map(({ path, message }) => `At ${path}: ${message}`));
  return new Refusal('INVALID_PLAN', `The plan cannot run. ${summary}`, errors);
}

function countValues(value: Json): number {
  if (typeof value !== 'object' || value === null || value instanceof ExactNumber) return 1;
  return Object.values(value).reduce((count: number, member) => count + countValues(member), 1);
}
