import { quote } from '../common/text/suggest.ts';
import type { Finding } from '../plan/check/index.ts';
import type { PlanDefinition } from '../plan/schema.ts';
import { secretSettingOf } from '../plan/trigger-schema.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import type { Runtime } from '../runtime/types.ts';
import type { UseCases } from './call.ts';

export function triggerUseCases({ runtime }: Sources) {
  return {
    async receiveWebhook({ id: name, body, origin: { trace } }) {
      await runtime.webhooks.receive({ ...body, name, trace });
      return '{"received":true}';
    },
  } satisfies Partial<UseCases>;
}

/** Binds a newly registered plan's exchanges. The warnings name the triggers that cannot get messages yet. */
export async function activateTriggers(runtime: Runtime, planName: string, { triggers = [] }: PlanDefinition) {
  const unbound = new Map((await runtime.bindExchanges(planName)).map(({ exchange, reason }) => [exchange, reason]));
  return triggers.flatMap(({ exchange = '', webhook }, index): Finding[] => {
    const warn = (field: string, message: string) => [
      { code: 'TRIGGER_NOT_READY', path: `triggers[${index}].${field}`, message },
    ];
    if (webhook !== undefined && !runtime.webhooks.hasSecret(webhook))
      return warn(
        'webhook',
        `This webhook accepts nothing until the service has the setting ${secretSettingOf(webhook)}.`,
      );
    const reason = unbound.get(exchange)?.replace(/\.$/, '');
    if (reason === undefined) return [];
    return warn(
      'exchange',
      `Shiftline keeps trying to bind to ${quote(exchange)}, and may miss its messages until then: ${reason}.`,
    );
  });
}
