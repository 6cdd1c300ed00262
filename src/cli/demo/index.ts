/** `shiftline demo`: a throwaway service with a small shop, and customers who keep it busy. */

import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadConfig } from '../../config.ts';
import { createLogger } from '../../logger.ts';
import { type BodyOf, type Client, createClient } from '../../sdk/client/index.ts';
import { startConsumer } from '../../sdk/consumer/index.ts';
import { startService } from '../../service.ts';
import { handlersFor, TROUBLE, takeTime } from './handlers.ts';
import { plans } from './plans.ts';

export async function demo({ port }: { port: string }): Promise<void> {
  const stopping = new AbortController();
  // Each parcel in transit adds a listener, and there can be more than Node allows without a warning.
  setMaxListeners(0, stopping.signal);
  // The listeners are not removed, because under npm one Ctrl-C arrives twice.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stopping.abort());
  const dataDir = mkdtempSync(join(tmpdir(), 'shiftline-demo-'));
  process.on('exit', () => rmSync(dataDir, { recursive: true, force: true }));

  // The service's variables and .env are not read: they may name a real database, broker or service.
  const config = loadConfig({ PORT: port, DATA_DIR: dataDir }, join(dataDir, '.env'));
  const logger = createLogger('error');
  const service = await startService(config, logger);
  try {
    const client = createClient({ url: service.url, apiKey: '' });
    for (const plan of plans) await client.registerPlan(plan);
    const consumer = await startConsumer({
      client,
      handlers: handlersFor(client, stopping.signal),
      middleware: [takeTime],
      amqpUrl: null,
      handleSignals: false,
      logger,
    });
    console.log(welcome(service.url));
    await keepStarting(client, stopping.signal).finally(() => consumer.stop());
  } finally {
    stopping.abort();
    await service.stop();
  }
}

const welcome = (url: string) => `Shiftline is listening on ${url}, with a small shop to look at.

Large orders wait for your approval, some cards are declined, and some partners get stuck.
Open that address in a browser or, in another terminal:

  export SHIFTLINE_URL=${url}
  shiftline list
  shiftline list --phase stuck
  shiftline why PIPELINE_ID

Ctrl-C stops the demo and deletes its data.`;

const PAUSE_MS = 3000;
const PRICES = { 'MUG-BLUE': 12, 'TEA-500G': 18, 'KETTLE-1L': 49, 'DESK-OAK': 1290, [TROUBLE.soldOutSku]: 85 };
const CUSTOMERS = ['Harbour Café', 'Fjell Sport', 'Librería Sol', 'Müller Bürobedarf', 'Green Lane School'];
const PARTNERS = ['Baltic Ceramics', 'Assam Leaf', 'Oak & Ash Joinery'];

type Init = BodyOf<'initPipeline'>;

const anyOf = (choices: string[]) => choices[randomInt(choices.length)];

const order =
  (skus: (keyof typeof PRICES)[], unusual = {}) =>
  (serial: number): Init => {
    const lines = skus.map((sku) => ({ sku, quantity: randomInt(1, 4) }));
    const total = lines.reduce((sum, { sku, quantity }) => sum + PRICES[sku] * quantity, 0);
    const params = { orderId: `A-${serial}`, customer: anyOf(CUSTOMERS), country: 'DE', lines, total };
    return { planName: 'order', params: { ...params, paymentToken: `tok_${serial}`, ...unusual } };
  };

const partner =
  (company?: string) =>
  (serial: number): Init => ({
    planName: 'onboarding',
    toState: 'VALIDATING',
    correlationId: `partner-${serial}`,
    params: { company: company ?? anyOf(PARTNERS) },
  });

const usual = [order(['MUG-BLUE', 'TEA-500G', 'KETTLE-1L']), partner(), order(['TEA-500G']), order(['KETTLE-1L'])];
/** The kinds of pipeline take turns, so that each can be seen within the first seconds. */
const ROUND = [
  order(['DESK-OAK', 'MUG-BLUE']),
  order(['KETTLE-1L', 'TEA-500G'], { paymentToken: TROUBLE.declinedToken }),
  partner(TROUBLE.unregisteredPartner),
  order(['MUG-BLUE'], { country: TROUBLE.busyCountry }),
  order(['MUG-BLUE', TROUBLE.soldOutSku]),
].flatMap((unusual) => [unusual, ...usual]);

/** Starts one whole round, then one pipeline every few seconds until it is stopped. */
async function keepStarting(client: Client, stopped: AbortSignal): Promise<void> {
  try {
    for (let round = 0, serial = 1001; ; round += 1) {
      for (const next of ROUND) {
        if (round > 0) await sleep(PAUSE_MS, undefined, { signal: stopped });
        await client.initPipeline(next(serial++), { signal: stopped }).catch((error) => {
          // A visitor may have deprecated a plan, or registered another under its name.
          if (stopped.aborted || error.isTransient) throw error;
        });
      }
    }
  } catch (error) {
    if (!stopped.aborted) throw error;
  }
}
