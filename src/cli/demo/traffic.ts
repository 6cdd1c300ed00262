/** The shop's customers. The kinds of pipeline take turns, so that each is there from the first seconds. */
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BodyOf, Client } from '../../sdk/client/index.ts';
import { TROUBLE } from './handlers.ts';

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
const ROUND = [
  order(['DESK-OAK', 'MUG-BLUE']),
  order(['KETTLE-1L', 'TEA-500G'], { paymentToken: TROUBLE.declinedToken }),
  partner(TROUBLE.unregisteredPartner),
  order(['MUG-BLUE'], { country: TROUBLE.busyCountry }),
  order(['MUG-BLUE', TROUBLE.soldOutSku]),
].flatMap((unusual) => [unusual, ...usual]);

/** Starts one whole round, then one pipeline every few seconds until it is stopped. */
export async function keepStarting(client: Client, stopped: AbortSignal): Promise<void> {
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
