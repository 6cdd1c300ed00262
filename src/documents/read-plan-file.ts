import { registerBody } from '../api/bodies.ts';
import { assertPlanFits } from '../api/read-plan.ts';
import { checkPlan } from '../plan/check/index.ts';
import type { PlanDefinition } from '../plan/schema.ts';
import { DocumentError, readDocument } from './read-document.ts';

type Body = { name: string; description?: string | undefined; planDefinition: PlanDefinition };

/**
 * A register body from a JSON or YAML file, as it was written, so that registering it again makes no new version.
 * Throws a `DocumentError` on whatever the service would refuse.
 */
export async function readPlanFile(file: string): Promise<Body> {
  const document = await readDocument(file);
  try {
    assertPlanFits(document.value);
  } catch (error) {
    throw new DocumentError(`${file}: ${(error as Error).message}`);
  }
  const { name, planDefinition } = document.parse(registerBody);
  const { errors } = checkPlan(planDefinition, name);
  if (errors.length > 0) throw document.error(errors, 'planDefinition');
  return document.value as unknown as Body;
}
