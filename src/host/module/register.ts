import { hash } from 'node:crypto';
import { readRegisterBody } from '../../api/read-plan.ts';
import { canonicalJson } from '../../common/canonical-json.ts';
import { parseJson } from '../../common/json.ts';
import { quote } from '../../common/suggest.ts';
import { checkPlan } from '../../plan/check/index.ts';
import type { RegisterBody } from '../../sdk/builder/plan.ts';
import { encodeJson } from '../../sdk/client/encode.ts';
import type { Client } from '../../sdk/client/index.ts';
import type { Logger } from '../../sdk/consumer/handler.ts';
import type { News } from '../protocol.ts';

interface Parts {
  client: Client;
  logger: Logger;
  tell(news: News): Promise<unknown>;
}

/** Checks them all first: a broken module must not leave half of its plans for the old handlers to meet. */
export async function registerPlans(
  bodies: RegisterBody[],
  registered: Map<string, string>,
  { client, logger, tell }: Parts,
): Promise<void> {
  for (const body of bodies) {
    try {
      const { errors } = checkPlan(readRegisterBody(parseJson(encodeJson(body))).planDefinition, body.name);
      if (errors.length > 0) throw new Error(errors.map(({ path, message }) => `${path}: ${message}`).join('\n'));
    } catch (error) {
      throw new Error(`Plan ${quote(String(body.name))} is invalid. ${(error as Error).message}`);
    }
  }
  for (const body of bodies) {
    const digest = hash('sha256', canonicalJson(parseJson(encodeJson(body))), 'base64url');
    // Only an edit while the host runs may make an earlier body the newest version. A restart must not.
    const ifNew = (registered.get(body.name) ?? digest) === digest;
    // The host tries again by itself, and says why meanwhile.
    const { name: plan, version, warnings } = await client.registerPlan({ ...body, ifNew }, { retryFor: '3s' });
    await tell({ type: 'registered', plan, digest });
    logger.info('Plan registered', { plan, version });
    for (const { path, message } of warnings)
      logger.warn('The plan may have a mistake', { plan, path, reason: message });
  }
}
