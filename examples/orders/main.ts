import { deploy } from 'shiftline/builder';
import { interrupted, startService } from '../service.ts';
import { handlers } from './handlers.ts';
import { confirmation, order, restock, stock } from './plans.ts';

const keys = [
  { name: 'shop', key: 'shop-key', permissions: ['plan:write', 'task:work', 'read'] },
  { name: 'buyer', key: 'buyer-key', permissions: ['run', 'payments:charge'] },
  { name: 'guest', key: 'guest-key', permissions: ['run'] },
];
const service = await startService({ API_KEYS: JSON.stringify(keys) });

const plans = [order, confirmation, restock, stock];
const shop = await deploy({ url: service.url, apiKey: 'shop-key', plans, handlers });
console.log('The shop is open. Ctrl-C closes it.');

await interrupted;
await shop.stop();
await service.stop();
