/** The shop's consumers. They only pretend to work, and certain inputs make them fail. */
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../sdk/client/index.ts';
import { type Handlers, type Middleware, type TaskContext, TaskFailure } from '../../sdk/consumer/index.ts';

export const TROUBLE = {
  soldOutSku: 'LAMP-BRASS',
  declinedToken: 'tok_declined',
  busyCountry: 'NO',
  unregisteredPartner: 'Nameless Trading',
} as const;

export const takeTime: Middleware = async (input, { signal }, next) => {
  await sleep(randomInt(100, 900), undefined, { signal });
  return next(input);
};

const reference = (prefix: string, { taskId }: TaskContext) => `${prefix}-${taskId.slice(-8).toUpperCase()}`;

export function handlersFor(client: Client, stopped: AbortSignal): Handlers {
  const deliverLater = (key: string) =>
    sleep(randomInt(2000, 15_000), undefined, { signal: stopped })
      .then(() => client.signalPipeline({ key, name: 'delivered', payload: { leftAt: 'door' } }, { signal: stopped }))
      .catch((error) => {
        if (!stopped.aborted) throw error;
      });

  return {
    stock: {
      reserve({ sku }: { sku: string }, context: TaskContext) {
        if (sku !== TROUBLE.soldOutSku) return { holdId: reference('HOLD', context) };
        throw new TaskFailure(`${sku} is sold out.`, { code: 'SOLD_OUT', category: 'conflict', retryable: false });
      },
      release: () => ({ released: true }),
    },
    payments: {
      capture({ token }: { token: string }, context: TaskContext) {
        if (token !== TROUBLE.declinedToken) return { id: reference('RCPT', context) };
        throw new TaskFailure('The bank declined the card.', { code: 'CARD_DECLINED', category: 'invalid' });
      },
      refund: (_input: unknown, context: TaskContext) => ({ id: reference('RFND', context) }),
    },
    warehouse: { pack: () => ({ grams: randomInt(300, 9000) }) },
    carrier: {
      book({ country }: { country: string }, context: TaskContext) {
        if (country === TROUBLE.busyCountry && context.attempt === 1) {
          throw new TaskFailure('The carrier is busy.', { code: 'CARRIER_BUSY' });
        }
        const tracking = reference('TRACK', context);
        void deliverLater(tracking);
        return { tracking };
      },
    },
    partners: {
      validate: (_params: unknown, { shift }: TaskContext) => shift('VERIFYING', { params: { isValid: true } }),
      verify({ company }: { company: string }, { attempt, shift }: TaskContext) {
        // Only the first attempt fails, so that an operator's retry has something to show.
        if (company !== TROUBLE.unregisteredPartner || attempt > 1) return shift('ACTIVE');
        throw new TaskFailure('The company register did not answer.', { code: 'REGISTER_DOWN', retryable: false });
      },
    },
    audit: { record: () => ({ recorded: true }) },
    mail: { thank: () => ({ sent: true }), welcome: () => ({ sent: true }) },
  };
}
