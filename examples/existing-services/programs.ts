import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const TSX = createRequire(import.meta.url).resolve('tsx');

/** How each service is started. It takes `AMQP_URL`, writes in its working directory, and prints "NAME is ready". */
export const programs = (python: string) => [
  {
    name: 'inventory',
    program: process.execPath,
    args: ['--import', TSX, pathOf('services/inventory.ts')],
    env: { TSX_TSCONFIG_PATH: pathOf('../tsconfig.json') },
  },
  {
    name: 'shipping',
    program: python,
    args: ['-B', '-m', 'celery', '--quiet', '--app=shipping', 'worker', '--concurrency=2', '--without-mingle'],
    env: { PYTHONPATH: pathOf('services') },
  },
  { name: 'payments', program: python, args: [pathOf('services/payments.py')], env: {} },
];
