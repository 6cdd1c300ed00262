import { createLogger } from 'winston';
import { type OperationId, routes } from '../../src/api/routes.ts';
import { createApp } from '../../src/app/index.ts';

// A refused call must touch neither the runtime nor the store, so there are none.
const app = createApp({ runtime: {} } as never, createLogger({ silent: true }), true);

const call = (id: OperationId, permissions: readonly string[], query = {}) =>
  app[id]({ origin: { actor: { name: 'someone', permissions } }, query } as never);

describe('a use case that is called without HTTP', () => {
  const ids = (Object.keys(routes) as OperationId[]).filter((id) => id !== 'getCaller' && !routes[id].isSigned);

  test.each(ids)("%s needs its route's permission", async (id) => {
    const details = { needsOneOf: routes[id].permissions };
    await expect(call(id, ['other'])).rejects.toMatchObject({ code: 'FORBIDDEN', details });
  });

  test('reveals nothing without sensitive:read', async () => {
    const details = { needsOneOf: ['sensitive:read'] };
    await expect(call('getPipeline', ['read'], { reveal: true })).rejects.toMatchObject({ code: 'FORBIDDEN', details });
  });
});
