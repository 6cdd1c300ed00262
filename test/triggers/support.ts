import { eventually, openChannel, unique } from '../support/index.ts';

/** Ends at once, with its params as its output. */
export const instant = (triggers: object[], more = {}) => ({
  items: [{ fromState: 'INIT', stateName: 'END', on: 'done' }],
  triggers,
  ...more,
});

/** Waits for the signal `paid`, with `params.order` as the key. */
export const awaitingPayment = (triggers: object[], more = {}) => ({
  items: [
    { fromState: 'INIT', stateName: 'WAITING', on: 'done' },
    { fromState: 'WAITING', stateName: 'PAID', on: { signal: 'paid', key: '${params.order}' } },
  ],
  triggers,
  ...more,
});

export function plansOn(api) {
  const pipelines = async (name: string) => (await api.list(`/pipeline?planName=${name}`)).reverse();
  return {
    register: (planDefinition: object, name = unique('plan')) => api.send('/plan/register', { name, planDefinition }),
    pipelines,
    /** Oldest first. */
    expectPipelines: ({ name }, list: object[]) =>
      eventually(async () => expect(await pipelines(name)).toMatchObject(list)),
  };
}

/** A user's exchange, and their publisher. */
export async function userExchange(amqpUrl: string, type = 'topic', name = unique('commerce')) {
  const channel = await openChannel(amqpUrl);
  await channel.assertExchange(name, type, { durable: true });
  let returned = 0;
  channel.on('return', () => returned++);
  const send = (routingKey: string, body: unknown, options = {}) => {
    const bytes = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
    channel.publish(name, routingKey, bytes, { persistent: true, mandatory: true, ...options });
  };
  return {
    name,
    channel,
    send,
    /** Resolves to whether any queue took it. */
    async publish(...message: Parameters<typeof send>) {
      const before = returned;
      send(...message);
      await channel.waitForConfirms();
      return returned === before;
    },
  };
}
