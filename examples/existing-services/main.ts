import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { interrupted, startService, stopProcess } from '../service.ts';
import { WEBHOOK_SECRET } from './outside.ts';
import { programs } from './programs.ts';

if (!process.env.AMQP_URL) {
  console.error('This example needs RabbitMQ: AMQP_URL=amqp://127.0.0.1 npm run example:existing-services');
  process.exit(2);
}

const service = await startService({ WEBHOOK_SECRET_PSP: WEBHOOK_SECRET });

const children = await Promise.all(
  programs(process.env.PYTHON ?? 'python3').map(async ({ name, program, args, env }) => {
    const child = spawn(program, args, {
      cwd: service.directory,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    process.on('exit', () => child.kill());
    const isReady = await new Promise((resolve) => {
      const lines = createInterface(child.stdout).on('close', () => resolve(false));
      lines.on('line', console.log).on('line', (line) => line === `${name} is ready` && resolve(true));
    });
    if (isReady) return child;
    console.error(`The ${name} service did not start. This example's README says what it needs.`);
    process.exit(1);
  }),
);

service.cli('register', fileURLToPath(new URL('order.plan.yaml', import.meta.url)));
console.log('The shop is open. Ctrl-C closes it.');

await interrupted;
await Promise.all(children.map(stopProcess));
await service.stop();
