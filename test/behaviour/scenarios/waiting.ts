import { item } from '../../engine/given.ts';
import { unique } from '../../support/index.ts';
import type { Scenario } from '../stage.ts';

const WAITING = { phase: 'running', currentStatus: 'INIT' };
const paidWith = (paid: unknown) => ({ phase: 'completed', results: { paid } });
const listening = { items: [item('INIT', 'PAID', { signal: 'paid', key: '${params.key}' })] };
/** It listens only after an hour. */
const listeningLater = { items: [item('INIT', 'OPEN', { after: '1h' }), item('OPEN', 'PAID', { signal: 'paid' })] };

export function waiting(scenario: Scenario) {
  scenario('a timer fires at its time, and not before', async ({ deploy, main }) => {
    const app = await deploy({
      [main]: { items: [item('INIT', 'A', { after: '2d' }), item('A', 'B', { after: '1h' })] },
    });
    const id = await app.start(main);
    await app.advance('47h59m');
    await app.expectPipeline(id, WAITING);
    await app.advance('1m');
    await app.expectPipeline(id, { phase: 'running', currentStatus: 'A' });
    await app.advance('1h');
    await app.expectPipeline(id, { phase: 'completed', currentStatus: 'B', sequence: 2 });
  });

  scenario('a timer for a time that has passed fires at once', async ({ deploy, main }) => {
    const app = await deploy({ [main]: { items: [item('INIT', 'END', { at: '2020-01-01T00:00:00Z' })] } });
    await app.expectPipeline(await app.start(main), { phase: 'completed' });
  });

  scenario('of a signal and a timer, the first wins', async ({ deploy, main }) => {
    const items = [item('INIT', 'PAID', { signal: 'paid' }), item('INIT', 'LATE', { after: '1h' })];
    const app = await deploy({ [main]: { items } });
    const [prompt, late] = [await app.start(main), await app.start(main)];
    await expect(app.signal(prompt, 'payed')).rejects.toMatchObject({ code: 'INVALID_TRANSITION' });
    await app.signal(prompt, 'paid', 7);
    await app.advance('1h');
    await app.expectPipelines(main, [{ currentStatus: 'PAID', results: { paid: 7 } }, { currentStatus: 'LATE' }]);
    await expect(app.signal(late, 'paid')).rejects.toMatchObject({ code: 'WRONG_PHASE' });
  });

  scenario('early signals by id wait, and the oldest that has not expired is used', async ({ deploy, main }) => {
    const app = await deploy({ [main]: listeningLater });
    const id = await app.start(main);
    await app.signal(id, 'paid', 'expired', { ttl: '30m' });
    await app.signal(id, 'paid', 'older');
    await app.signal(id, 'paid', 'newer');
    await app.expectPipeline(id, WAITING);
    await app.advance('1h');
    await app.expectPipeline(id, paidWith('older'));
  });

  scenario('a signal by key reaches only the listener of that key', async ({ deploy, main }) => {
    const app = await deploy({ [main]: listening });
    const keys = [unique('key'), unique('key')];
    for (const key of keys) await app.start(main, { key });
    await app.signalKey(keys[1], 'paid', 7);
    await app.expectPipelines(main, [WAITING, paidWith(7)]);
  });

  scenario('an early signal by key waits for its `ttl`, or else for 7 days', async ({ deploy, main }) => {
    const app = await deploy({ [main]: listening });
    const [brief, inTime, tooLate] = [unique('key'), unique('key'), unique('key')];
    await app.signalKey(brief, 'paid', 1, { ttl: '1h' });
    await app.signalKey(inTime, 'paid', 2);
    await app.signalKey(tooLate, 'paid', 3);
    await app.advance('61m');
    await app.start(main, { key: brief });
    await app.advance('6d22h');
    await app.start(main, { key: inTime });
    await app.advance('1h');
    await app.start(main, { key: tooLate });
    await app.expectPipelines(main, [WAITING, paidWith(2), WAITING]);
  });

  scenario('of two listeners to a key, the older takes the first signal', async ({ deploy, main }) => {
    const app = await deploy({ [main]: listening });
    const key = unique('key');
    await app.start(main, { key });
    await app.start(main, { key });
    await app.signalKey(key, 'paid', 'first');
    await app.expectPipelines(main, [paidWith('first'), WAITING]);
    await app.signalKey(key, 'paid', 'second');
    await app.expectPipelines(main, [paidWith('first'), paidWith('second')]);
  });

  scenario("a repeated signal does not move the key's next pipeline", async ({ deploy, main }) => {
    const app = await deploy({ [main]: listening });
    const key = unique('key');
    const first = await app.start(main, { key });
    await app.signalKey(key, 'paid', 'once');
    await app.expectPipeline(first, paidWith('once'));
    await app.signalKey(key, 'paid', 'again');
    await app.advance('1m');
    await app.expectPipeline(await app.start(main, { key }), WAITING);
  });
}
