import { z } from 'zod';
import { plan } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { HIDDEN, TOKEN } from './sensitive-runs.ts';

test("the builder's list reaches the steps of a parallel branch", async () => {
  const built = plan('pay', {
    params: z.object({ token: z.string() }),
    sensitive: ['token', 'results.login'],
  }).parallel('both', {
    left: (flow) =>
      flow
        .run(
          'login',
          ({ params }) => params.token,
          (token) => `session-${token.length}-canary`,
        )
        .run(
          'use',
          ({ results }) => results.login,
          (session) => ({ echo: `used ${session}`, size: session.length }),
        ),
    right: (flow) =>
      flow.run(
        'other',
        () => 1,
        () => 2,
      ),
  });
  const run = await createTestKit({ plans: [built] }).run(built, { token: TOKEN });
  expect(run.results).toMatchObject({ login: HIDDEN, use: { echo: HIDDEN, size: 17 }, other: 2 });
  expect(JSON.stringify([run, ...run.children].map(({ pipeline, tasks }) => [pipeline, tasks]))).not.toContain(
    'canary',
  );
});

test("a consumer's log repeats nothing of a sensitive input", async () => {
  const lines = [];
  const write = (...line) => lines.push(line);
  const logger = { debug: write, info: write, warn: write, error: write };
  const built = plan('pay', { params: z.object({ token: z.string() }), sensitive: ['token'] })
    .run(
      'greet',
      () => 'Hello',
      (word, context) => context.logger.info(word),
    )
    .run(
      'charge',
      ({ params }) => params.token,
      (token, context) => {
        context.logger.info(`Charging ${token}`, { card: [token], cause: new Error(token) });
        throw new Error(`Declined ${token}`);
      },
    );
  await createTestKit({ plans: [built], logger }).run(built, { token: TOKEN });
  expect(lines.slice(0, 3)).toMatchObject([
    ['Hello', {}],
    [`Charging ${HIDDEN}`, { card: [HIDDEN] }],
    ['Task failed', { reason: `Declined ${HIDDEN}` }],
  ]);
  expect(JSON.stringify(lines)).not.toContain('canary');
});
