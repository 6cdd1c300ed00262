/** What the tests of examples/existing-services share. */
import { eventually } from '../support/index.ts';

export const NEEDS = ['postgres', 'rabbitmq', 'celery', 'pika'] as const;

/** What the services printed of each change that they made to an order, as "payments charged". */
export const ledgerOf = (logs: string, id: string) =>
  [...logs.matchAll(new RegExp(`^(\\w+): ${id} (\\w+)$`, 'gm'))].map(([, service, effect]) => `${service} ${effect}`);

export const FULFILLED = [
  'inventory reserved',
  'shipping booked',
  'payments charged',
  'shipping dispatched',
  'inventory sold',
];

export const DECLINED = [
  'inventory reserved',
  'shipping booked',
  'payments declined',
  'shipping cancelled',
  'inventory released',
];

/** The order's one pipeline, once it matches. */
export const orderReaches = (api, id: string, expected: object) =>
  eventually(
    async () => {
      const pipelines = await api.list(`/pipeline?correlationId=${id}`);
      expect(pipelines).toHaveLength(1);
      const pipeline = await api.read(`/pipeline/${pipelines[0].id}`);
      expect(pipeline).toMatchObject(expected);
      return pipeline;
    },
    { timeout: 60_000, interval: 100 },
  );
