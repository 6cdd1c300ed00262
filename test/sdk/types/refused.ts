// Each statement must fail to compile, with a message that holds the text of the comment above it.
import { eq, gt, plus, text } from '../../../src/sdk/builder/index.ts';
import { runInMemory } from '../../../src/sdk/testing/index.ts';
import { anything, charge, price, priced, refund, start } from './tasks.ts';

// error: Did you mean 'cents'?
priced.step('pay', charge, ({ results }) => ({ amount: results.price.cent }));

// error: Did you mean 'price'?
priced.step('pay', charge, ({ results }) => ({ amount: results.prize.cents }));

// error: Type 'string' is not assignable to type 'number'
priced.step('pay', charge, ({ params }) => ({ amount: params.id }));

// error: Property 'amount' is missing
priced.step('pay', charge, ({ params }) => ({ memo: params.id }));

// error: value.memmo is not a field of this input
priced.step('pay', charge, ({ params }) => ({ amount: 1, memmo: params.id }));

// error: value.card.owner is not a field of this input
priced.step('pay', charge, () => ({ amount: 1, card: { kind: 'debit', owner: 'me' } }));

// error: "cash"
priced.step('pay', charge, () => ({ amount: 1, card: { kind: 'cash' } }));

// error: value.memo may be missing: wrap it in orElse()
priced.step('pay', charge, ({ params }) => ({ amount: 1, memo: params.note }));

// error: value.cents may be missing: wrap it in orElse()
priced.optional().output(({ results }) => ({ cents: results.price.cents }));

// error: may be missing
start
  .when(
    'maybe',
    ({ params }) => eq(params.id, 'a'),
    (flow) => flow.step('price', price, ({ params }) => params.lines[0]),
  )
  .send('tell', anything, ({ results }) => results.price);

// error: 'undefined' is not assignable to type 'string'
start
  .step('pay', charge, () => ({ amount: 1 }))
  .compensate(refund, ({ results }) => ({ receipt: results.pay.receipt }));

// error: Property 'price' does not exist
start.parallel('both', {
  one: (flow) => flow.step('price', price, ({ params }) => params.lines[0]),
  two: (flow) => flow.step('pay', charge, ({ results }) => ({ amount: results.price.cents })),
});

// error: Did you mean 'quantity'?
start.forEach(
  'prices',
  ({ params }) => params.lines,
  price,
  ({ item }) => ({ sku: item.sku, quantity: item.quantty }),
);

// error: "rail"
start.when(
  'rail',
  ({ params }) => eq(params.mode, 'rail'),
  (flow) => flow,
);

// error: 'string' is not assignable to parameter of type 'number | Expr<number>'
priced.when(
  'dear',
  ({ results }) => gt(results.price.cents, '100'),
  (flow) => flow,
);

// error: Operator '>' cannot be applied
priced.output(({ results }) => results.price.cents > 100);

// error: Type '"sea"' is not assignable to type '"air"'
start.dynamic(
  'ship',
  { air: anything },
  ({ params }) => params.mode,
  () => null,
);

// error: Type 'string' is not assignable to type 'number'
start.assign('zero', () => ({ sum: 0 })).assign('add', ({ results }) => ({ sum: text`${plus(results.sum, 1)}` }));

// error: Property 'wait' does not exist
start.fail('never').wait('pause', '1s');

// error: Property 'toFixed' does not exist on type 'string'
start.run(
  'inline',
  ({ params }) => params.id,
  (id) => id.toFixed(),
);

// error: Property 'mode' is missing
start.child('sub', priced, ({ params }) => ({ id: params.id, lines: params.lines }));

// error: Type 'number' is not assignable to type 'string'
await runInMemory(priced, { id: 1, lines: [], mode: 'air' });
