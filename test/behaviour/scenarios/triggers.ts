/** Triggers that filter, map and signal. Events are their source, since every target has those. */
import { unique } from '../../support/index.ts';
import { awaitingPayment, instant } from '../../triggers/support.ts';
import type { Scenario } from '../stage.ts';

const [WAITING, PAID] = [{ currentStatus: 'WAITING' }, { currentStatus: 'PAID' }];

/** A plan that emits those of the events that its param `names` lists, with its param `data`. */
function emitting(...events: string[]) {
  const itemActions = events.map((emit) => ({ emit, when: `'${emit}' in params.names`, input: '${params.data}' }));
  return { items: [{ fromState: 'INIT', stateName: 'END', on: 'done', itemActions }] };
}

export function triggers(scenario: Scenario) {
  scenario('a pattern takes the events that a topic exchange would', async ({ deploy, main, other }) => {
    const root = unique('shop');
    const names = [root, `${root}.order`, `${root}.order.paid`, `${root}x.order`];
    const patterns = [`${root}.*`, `${root}.#`, `${root}.#.paid`, `${root}.order`];
    const params = (by: number) => ({ seen: `${by} \${message.routingKey}` });
    const app = await deploy({
      [main]: emitting(...names),
      [other]: instant(patterns.map((event, by) => ({ event, params: params(by) }))),
    });
    await app.start(main, { names, data: {} });

    const expected = [0, 1, 1, 1, 2, 3].map((by, index) => `${by} ${names[[1, 0, 1, 2, 2, 1][index]]}`);
    await app.settled(async () =>
      expect((await app.pipelines(other)).map(({ params }) => params.seen).sort()).toEqual(expected),
    );
  });

  scenario('an event that a trigger cannot use leaves a failed pipeline', async ({ deploy, main, other }) => {
    const event = unique('placed');
    const trigger = { event, when: 'message.body.total > 0', correlationId: '${message.body.id}' };
    const app = await deploy({ [main]: emitting(event), [other]: instant([trigger]) });
    const seen = [];
    async function emit(data: object, ...outcome: object[]) {
      await app.start(main, { names: [event], data });
      seen.push(...outcome);
      await app.expectPipelines(other, seen);
    }
    const failed = (code: string, params: object) => ({
      phase: 'failed',
      currentStatus: 'INIT',
      params,
      error: { code },
    });

    await emit({ id: 7, total: 0 });
    await emit({ id: 7, total: 1 }, { phase: 'completed', correlationId: '7' });
    await emit({ id: 7, total: 1 });
    await emit({ id: 7, total: 2 }, failed('IDEMPOTENCY_CONFLICT', { total: 2 }));
    await emit({ id: null, total: 3 }, failed('EXPRESSION_FAILED', { total: 3 }));
  });

  async function paying({ deploy, main, other }, definitionOf = awaitingPayment) {
    const [event, bank, bystander, order] = ['paid', 'bank', 'bystander', 'order'].map(unique);
    const definition = definitionOf([{ event, signal: 'paid', key: '${message.body.order}' }]);
    const plans = {
      [bank]: emitting(event),
      [bystander]: awaitingPayment([]),
      [main]: definition,
      [other]: definition,
    };
    const app = await deploy(plans);
    const pay = () => app.start(bank, { names: [event], data: { order } });
    return { app, bystander, order, pay, start: (name: string) => app.start(name, { order }) };
  }

  scenario("each plan gets its trigger's signal, early or late, and no other plan does", async (stage) => {
    const { app, bystander, order, pay, start } = await paying(stage);
    await start(bystander);
    await start(stage.main);
    await pay();
    await app.expectPipelines(stage.main, [{ ...PAID, results: { paid: { order } } }]);
    await start(stage.other);

    await app.expectPipelines(stage.other, [PAID]);
    await app.expectPipelines(bystander, [WAITING]);
  });

  scenario("a trigger's repeated signal does not move the key's next pipeline", async (stage) => {
    const { app, pay, start } = await paying(stage);
    await start(stage.main);
    await pay();
    await app.expectPipelines(stage.main, [PAID]);
    await start(stage.other);
    await app.expectPipelines(stage.other, [PAID]);
    const witness = await start(stage.other);
    await pay();
    await app.expectPipeline(witness, PAID);
    await start(stage.main);

    await app.expectPipelines(stage.main, [PAID, WAITING]);
  });

  scenario("a trigger's signal reaches a child that is written inside the plan", async (stage) => {
    const { app, pay, start } = await paying(stage, (triggers) => {
      const itemActions = [{ name: 'payment', planDefinition: awaitingPayment(undefined) }];
      const items = [
        { fromState: 'INIT', stateName: 'WAITING', on: 'done', itemActions },
        { fromState: 'WAITING', stateName: 'PAID', on: 'done' },
      ];
      return { items, triggers };
    });
    await start(stage.main);
    await pay();

    await app.expectPipelines(stage.main, [PAID]);
  });
}
