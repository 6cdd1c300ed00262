import { readRegisterBody } from '../../api/read-plan.ts';
import { parseJson } from '../../common/json.ts';
import { quote } from '../../common/suggest.ts';
import { checkPlan } from '../../plan/check/index.ts';
import type { RegisterBody } from '../../sdk/builder/plan.ts';
import { encodeJson } from '../../sdk/client/encode.ts';
import type { Client } from '../../sdk/client/index.ts';
import type { Logger } from '../../sdk/consumer/handler.ts';

/** Checks them all first: a broken module must not leave half of its plans for the old handlers to meet. */
export async function registerPlans(bodies: RegisterBody[], client: Client, logger: Logger): Promise<void> {
  for (const body of bodies) {
    try {
      const { errors } = checkPlan(readRegisterBody(parseJson(encodeJson(body))).planDefinition, body.name);
      if (errors.length > 0) throw new Error(errors.map(({ path, message }) => `${path}: ${message}`).join('\n'));
    } catch (error) {
      throw new Error(`Plan ${quote(String(body.name))} is invalid. ${(error as Error).message}`);
    }
  }
  for (const body of bodies) {
    // The host tries again by itself, and says why meanwhile.
    const { name: plan, version, warnings } = await client.registerPlan({ ...body, ifNew: true }, { retryFor: '3s' });
    logger.info('Plan registered', { plan, version });
    for (const { path, message } of warnings)
      logger.warn('The plan may have a mistake', { plan, path, reason: message });
  }
}
