// All of this must compile, with no annotation.
import { z } from 'zod';
import {
  at,
  cel,
  deploy,
  eq,
  exists,
  gt,
  ifElse,
  isIn,
  lt,
  type OutputOf,
  orElse,
  plan,
  planNamed,
  plus,
  required,
  size,
  text,
} from '../../../src/sdk/builder/index.ts';
import type { Json } from '../../../src/sdk/client/index.ts';
import { createTestKit, runInMemory } from '../../../src/sdk/testing/index.ts';
import { anything, charge, price, priced, refund, start } from './tasks.ts';

type Same<Left, Right> = 0 extends 1 & Left ? false : [Left, Right] extends [Right, Left] ? true : false;
const gives =
  <Wanted>() =>
  <Built>(_plan: Built, _same: Same<OutputOf<Built>, Wanted>) => {};

export const paid = priced
  .step(
    'pay',
    charge,
    ({ params, results }) => ({
      amount: plus(results.price.cents, size(params.lines)),
      memo: text`Order ${params.id}: ${orElse(params.note, 'no note')}`,
      card: { kind: 'debit' },
    }),
    { concurrency: { key: ({ params }) => params.id, max: 1 } },
  )
  .compensate(refund, ({ results }) => ({ receipt: orElse(results.pay.receipt, '') }))
  .onFailure(anything, ({ error, results }) => ({ why: error.message, cents: orElse(results.price.cents, 0) }))
  .output(({ results }) => ({ receipt: results.pay.receipt, parts: [results.price.cents, 1] }));
gives<{ receipt: string; parts: number[] }>()(paid, true);

gives<null>()(priced, true);
gives<{ cents: number } | null>()(
  priced.optional().output(({ results }) => results.price),
  true,
);

gives<({ cents: number } | null)[]>()(
  start
    .forEach(
      'prices',
      ({ params }) => params.lines,
      price,
      ({ item, index }) => ({ sku: item.sku, quantity: index }),
      { maxParallel: 2 },
    )
    .optional()
    .output(({ results }) => results.prices),
  true,
);

gives<{ upper: string; nothing: null; when: string }>()(
  start
    .run(
      'shout',
      ({ params }) => ({ id: params.id }),
      async ({ id }, { attempt }) => id.toUpperCase() + attempt,
    )
    .run(
      'quiet',
      () => null,
      () => {},
    )
    .run(
      'clock',
      () => null,
      () => ({ at: new Date() }),
    )
    .output(({ results }) => ({ upper: results.shout, nothing: results.quiet, when: results.clock.at })),
  true,
);

// A branch that ends the pipeline takes nothing away from the others, and adds to the output's type.
gives<{ free: boolean } | string>()(
  priced
    .switch('route')
    .case(
      ({ results }) => eq(results.price.cents, 0),
      (flow) => flow.end('free', () => ({ free: true })),
    )
    .case(
      ({ params }) => isIn(params.mode, ['sea']),
      (flow) => flow.fail('slow', ({ params }) => ({ message: params.id })),
    )
    .otherwise((flow) => flow.step('pay', charge, ({ results }) => ({ amount: results.price.cents })))
    .output(({ results }) => results.pay.receipt),
  true,
);

gives<[string, number][number][]>()(
  start
    .parallel('both', {
      one: (flow) => flow.step('price', price, ({ params }) => at(params.lines, 12)),
      two: (flow) => flow.wait('pause', '1s').step('pay', charge, () => ({ amount: 1 })),
    })
    .output(({ results }) => [results.pay.receipt, results.price.cents]),
  true,
);

gives<number>()(
  start
    .assign('zero', () => ({ sum: 0 }))
    .doWhile(
      'rounds',
      (body) =>
        body
          .step('price', price, ({ params, results }) => at(params.lines, results.rounds))
          .assign('add', ({ results }) => ({ sum: plus(results.sum, results.price.cents) })),
      ({ params, results }) => lt(results.rounds, size(params.lines)),
    )
    .output(({ results }) => results.sum),
  true,
);

gives<{ ok: boolean; by: string | null; receipt: string; other: number }>()(
  start
    .human('review', { form: z.object({ ok: z.boolean() }) })
    .orAfter('2d', (flow) => flow.fail('expired'))
    .signal('seen', { payload: z.string(), key: ({ params }) => params.id })
    .orAfter('1h')
    .child('sub', paid, ({ params }) => params)
    .child('foreign', planNamed<{ n: number }, number>('foreign'), () => ({ n: 1 }))
    .output(({ results }) => ({
      ok: results.review.ok,
      by: results.seen,
      receipt: results.sub.receipt,
      other: results.foreign,
    })),
  true,
);

gives<{ receipt: string } | { cents: number }>()(
  start
    .dynamic(
      'either',
      { air: charge, sea: price },
      ({ params }) => params.mode,
      () => ({ amount: 1, sku: 'a', quantity: 1 }),
    )
    .output(({ results }) => results.either),
  true,
);

declare const data: Json;
gives<string | number>()(
  priced
    .recover((flow) => flow.send('tell', anything, ({ results }) => ({ why: results.priceError.message, data })))
    .when(
      'known',
      ({ results }) => exists(results.price),
      (flow) => flow.send('pay', charge, ({ results }) => ({ amount: required(results.price).cents })),
    )
    .raw<{ extra: number }>('own', ({ entry, exit }) => [{ fromState: entry, stateName: exit, assign: { extra: 1 } }])
    .output(({ results }) => ifElse(gt(results.extra, 1), 'many', cel<number>`${results.extra} % 2`)),
  true,
);

const params = { id: 'a', lines: [], mode: 'air' as const };
(await runInMemory(paid, params)).receipt satisfies string;
(await createTestKit({ plans: [paid, plan('empty')] }).run(paid, params)).output?.receipt satisfies string | undefined;
const pipeline = await (await deploy({ plans: [paid] })).start(paid, params, { wait: '5s' });
if (pipeline.phase === 'completed') pipeline.output.receipt satisfies string;
