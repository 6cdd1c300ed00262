import { fork } from 'node:child_process';
import { deploy } from 'shiftline/builder';
import { interrupted, startService, stopProcess } from '../service.ts';
import { ingest } from './plan.ts';

const service = await startService();
await deploy({ url: service.url, plans: [ingest] });

const env = { ...process.env, SHIFTLINE_URL: service.url };
const workers = Array.from({ length: 3 }, () => fork(new URL('worker.ts', import.meta.url), { env }));
console.log(`The workers' process ids are ${workers.map(({ pid }) => pid).join(' ')}. Ctrl-C stops everything.`);

await interrupted;
await Promise.all(workers.map(stopProcess));
await service.stop();
