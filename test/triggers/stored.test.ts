import { randomUUID } from 'node:crypto';
import { fillOldStore } from '../../bench/lib/large-store.js';
import { describeWith, freshDatabase, query, startService } from '../support/index.ts';
import { instant, plansOn } from './support.ts';

describeWith(['postgres'], 'a plan that version 0.1.0 stored', () => {
  test("keeps the literal `*` in its event's name, also after a roll-back to it", async () => {
    const DATABASE_URL = await freshDatabase();
    const sql = (text: string) => query(DATABASE_URL, text);
    await fillOldStore({ query: sql });
    const [id, definition] = [randomUUID(), instant([{ event: 'order.*' }])];
    await sql(`
      insert into shiftline.plans (id, name, version, description, definition, created_at)
      values ('${id}', 'old', 1, 'null', '${JSON.stringify(definition)}', 0);
      insert into shiftline.entrances (kind, key, plan_name, plan_id) values ('event', 'order.*', 'old', '${id}')`);
    const { api } = await startService({ DATABASE_URL });
    const { register, pipelines, expectPipelines } = plansOn(api);
    const itemActions = ['order.created', 'order.*'].map((emit) => ({ emit, input: { emit } }));
    const source = await register({ items: [{ fromState: 'INIT', stateName: 'END', on: 'done', itemActions }] });
    const witness = await register(definition);
    async function emitAndExpect(rounds: number) {
      await api.send('/pipeline/init', { planName: source.name });
      await expectPipelines(witness, Array(2 * rounds).fill({}));
      expect((await pipelines('old')).map(({ params }) => params.emit)).toEqual(Array(rounds).fill('order.*'));
    }

    await emitAndExpect(1);
    await api.send(`/plan/${(await register(instant([]), 'old')).id}/deprecate`, {});
    await emitAndExpect(2);
  });
});
