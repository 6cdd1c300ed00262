#!/usr/bin/env node
import { program } from 'commander';
import { packageVersion } from '../common/package-root.ts';

// Each command is imported when it runs, so that the light ones load none of the server.
program.name('shiftline').description('Workflows on Postgres and RabbitMQ').version(packageVersion());

program
  .command('serve')
  .description('migrate the database and serve the API')
  .addHelpText(
    'after',
    `
Settings come from the environment, or from ./.env:
  PORT, HOST        where to listen (5000, 127.0.0.1)
  DATABASE_URL      Postgres; unset, an embedded one in DATA_DIR (./.shiftline)
  AMQP_URL          RabbitMQ; unset, consumers poll
  AMQP_QUEUE_TYPE   "quorum", for clusters
  API_KEYS          [{"name", "key", "permissions"}]; with neither these nor an issuer, loopback only
  OIDC_ISSUER       with OIDC_AUDIENCE, accepts tokens; also OIDC_JWKS_URL, OIDC_PERMISSIONS_CLAIM
  LOG_LEVEL         silent, error, warn, info or debug (info)`,
  )
  .action(async () => (await import('./serve.ts')).serve());

program
  .command('host')
  .description('run the modules in a folder, and reload each when its files change')
  .argument('<dir>', 'holds NAME.js, NAME.config.yaml and NAME.plan.yaml files')
  .option('--url <url>', 'the service (default: SHIFTLINE_URL, or http://127.0.0.1:5000)')
  .option('--key <key>', 'its API key (default: SHIFTLINE_API_KEY)')
  .addHelpText(
    'after',
    `
Set AMQP_URL where the service has a broker; unset, modules poll.

Example:
  ORDERS_DATABASE_URL=postgres://localhost/shop shiftline host examples/file-to-postgres`,
  )
  .action(async (directory, options) => (await import('./host.ts')).host(directory, options));

program
  .command('demo')
  .description('start a throwaway service with example plans, their consumers and some traffic')
  .option('--port <port>', 'where to listen, on 127.0.0.1', '5000')
  .action(async (options) => (await import('./demo.ts')).demo(options));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`shiftline: ${(error as Error).message}`);
  process.exit(1);
}
