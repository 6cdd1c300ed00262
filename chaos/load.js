// The clients. They use the SDK with its default settings, and write down every answer.
import { createClient } from '../dist/sdk/client/index.js';
import { PLANS } from './plans.js';

const TICK_MS = 100;
const MAX_UNDER_WAY = 400;
const WAIT = '20s';

async function shiftTwice(client, { id: pipelineId, answers }) {
  answers.push(await client.shiftPipeline({ pipelineId, toState: 'OPEN', params: { opened: true } }));
  answers.push(await client.shiftPipeline({ pipelineId, toState: 'DONE', params: { closed: true } }));
}

async function signalTwice(client, { id: pipelineId, correlationId: key }, byKey) {
  for (const payload of [1, 2])
    await client.signalPipeline({ ...(byKey ? { key } : { pipelineId }), name: 'tick', payload });
}

/** What each kind of job starts with, and does next. `turn` varies them. */
const MIX = {
  'consumer-shifts': () => ({}),
  'client-shifts': () => ({ drive: shiftTwice }),
  saga: (turn) => ({ params: { outOfStock: turn % 4 === 0 } }),
  'fan-out': () => ({ params: { parts: [1, 2, 3] } }),
  timer: (turn) => ({ params: { stumbles: turn % 4 === 0 } }),
  signals: (turn) => ({ drive: (client, job) => signalTwice(client, job, turn % 2 === 0) }),
  parent: () => ({ params: { parts: [1, 2] }, children: 2 }),
};
const PLAN_NAMES = Object.keys(MIX);

export class Load {
  /** `{planName, correlationId, id, answers, error}`: a pipeline that a client started, and what it was told. */
  jobs = [];
  /** Children included. */
  pipelines = 0;
  /** The jobs that have not seen their pipeline end, each with the promise of that. */
  underWay = new Map();
  #client;
  #timer;

  constructor(url) {
    this.#client = createClient({ url });
  }

  async registerPlans() {
    for (const [name, items] of Object.entries(PLANS))
      await this.#client.registerPlan({ name, planDefinition: { items } });
  }

  /** Starts `rate` pipelines a second, and makes up for those that a fault held back. */
  start(rate) {
    const startedAt = performance.now();
    this.#timer = setInterval(() => {
      const due = Math.min(
        ((performance.now() - startedAt) / 1000) * rate,
        this.pipelines + (3 * rate * TICK_MS) / 1000,
      );
      while (this.pipelines < due && this.underWay.size < MAX_UNDER_WAY) {
        this.#begin(this.#client, PLAN_NAMES[this.jobs.length % PLAN_NAMES.length]);
      }
    }, TICK_MS);
  }

  stop() {
    clearInterval(this.#timer);
  }

  /** Starts a pipeline of each plan on one particular replica. */
  probe(url) {
    const client = createClient({ url });
    for (const planName of PLAN_NAMES) this.#begin(client, planName);
  }

  /** Starts a pipeline whose task kills each consumer that runs it, and returns its job. */
  poison() {
    return this.#begin(this.#client, 'poison');
  }

  #begin(client, planName) {
    const { params, drive, children = 0 } = MIX[planName]?.(Math.floor(this.jobs.length / PLAN_NAMES.length)) ?? {};
    const job = { planName, correlationId: `job-${this.jobs.length}`, answers: [] };
    this.jobs.push(job);
    this.pipelines += 1 + children;
    const running = run(client, job, params, drive)
      .catch((error) => {
        job.error = `${error.code}: ${error.message}`;
      })
      .finally(() => {
        job.answers = job.answers.map(({ id, sequence, currentStatus, phase }) => ({
          id,
          sequence,
          currentStatus,
          phase,
        }));
        this.underWay.delete(job);
      });
    this.underWay.set(job, running);
    return job;
  }
}

async function run(client, job, params, drive) {
  const init = { planName: job.planName, correlationId: job.correlationId, params };
  job.answers.push(await client.initPipeline(init));
  job.id = job.answers[0].id;
  await drive?.(client, job);
  // The same init again must find the same pipeline.
  while (['running', 'compensating'].includes(job.answers.at(-1).phase)) {
    job.answers.push(await client.initPipeline(init, { wait: WAIT }));
  }
}
