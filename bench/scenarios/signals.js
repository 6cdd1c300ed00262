// Many waiting signals: a loop that takes them all, and new ones beside those that a guard rejects.

import { strictEqual } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable, printTargets } from '../lib/print.js';
import { PROBE_MS, probedTable } from '../lib/probed.js';
import { startService } from '../lib/service.js';

const [FEW, MANY, REJECTED, NEW] = [1000, 10_000, 20_000, 20];
const BATCH_SIZE = 1000;

const ones = (count, payload = 1) => Array(count).fill(payload);

export default async function signals(sitting) {
  const service = await startService(sitting);
  const on = { signal: 'tick', key: '${params.key}' };
  const loopOn = (when) => ({
    items: [
      { fromState: 'INIT', stateName: 'WAITING' },
      { fromState: 'WAITING', stateName: 'END', on, when: 'results.tick == 0' },
      { fromState: 'WAITING', stateName: 'WAITING', on, when },
    ],
  });
  await service.register('loop', loopOn('results.tick > 0'));
  await service.register('timed', loopOn('results.tick > 0 && now > pipeline.createdAt'));

  async function send(target, payloads) {
    for (let at = 0; at < payloads.length; at += BATCH_SIZE) {
      const part = payloads.slice(at, at + BATCH_SIZE);
      await service.batch(part.map((payload) => ({ op: 'signal', name: 'tick', payload, ...target })));
    }
  }
  const start = async (key, planName = 'loop') =>
    (await service.post('/pipeline/init', { planName, params: { key } })).id;
  const enter = (pipelineId) => service.post('/pipeline/shift', { pipelineId, toState: 'WAITING' });
  const ended = async (id) => strictEqual((await service.get(`/pipeline/${id}?wait=5m`)).phase, 'completed');

  const { rows, measure, healthTarget } = probedTable(service);

  async function takeAll(what, key, payloads, isById = false) {
    const pipelineId = await start(key);
    await send(isById ? { pipelineId } : { key }, [...payloads, 0]);
    return measure(what, () => enter(pipelineId).then(() => ended(pipelineId)));
  }

  async function addBeside(planName) {
    const id = await start(planName, planName);
    const target = { key: planName };
    await send(target, [...ones(REJECTED, -1), 1]);
    let { sequence } = await enter(id);
    const moved = async (from) => {
      while ((await service.get(`/pipeline/${id}`)).sequence === from) await sleep(PROBE_MS);
    };
    await moved(sequence++);
    const guard = planName === 'timed' ? ' that reads now' : '';
    return measure(`Take ${NEW} new ones in turn, beside ${REJECTED} rejected by a guard${guard}`, async () => {
      for (let count = 0; count < NEW; count++) await send(target, [1]).then(() => moved(sequence++));
    });
  }

  await takeAll('Warm up', 'warm', ones(FEW));
  const few = await takeAll(`Take ${FEW} at a key`, 'few', ones(FEW));
  const many = await takeAll(`Take ${MANY} at a key`, 'many', ones(MANY));
  await takeAll('Take 499 by id, behind 500 rejected', 'id', [...ones(500, -1), ...ones(499)], true);
  const beside = await addBeside('loop');
  await addBeside('timed');

  printTable('Waiting signals', rows.slice(1));

  printTargets([
    { what: `CPU for ${MANY} against ${FEW}`, value: many / few, unit: '×', atMost: 13 },
    { what: `CPU for one beside ${REJECTED} rejected`, value: beside / NEW, unit: 'ms', atMost: 25 },
    healthTarget(),
  ]);
}
