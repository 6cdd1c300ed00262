import { type Command, Option } from 'commander';
import { define, withService } from './shared.ts';

const SETTINGS = `
Settings come from the environment, or from ./.env:
  PORT, HOST        where to listen (5000, 127.0.0.1)
  DATABASE_URL      Postgres; unset, an embedded one in DATA_DIR (./.shiftline)
  AMQP_URL          RabbitMQ; unset, consumers poll
  AMQP_QUEUE_TYPE   "quorum", for clusters
  API_KEYS          [{"name", "key", "permissions"}]; with neither these nor an issuer, loopback only
  OIDC_ISSUER       with OIDC_AUDIENCE, accepts tokens; also OIDC_JWKS_URL, OIDC_PERMISSIONS_CLAIM
  LOG_LEVEL         silent, error, warn, info or debug (info)`;

export function addServiceCommands(program: Command): void {
  define(program, 'demo', 'start a throwaway service with example plans and traffic', ['demo', 'demo --port 5001'])
    .addOption(new Option('--port <port>', 'where to listen, on 127.0.0.1').env('PORT').default('5000'))
    .action(async (options) => (await import('../commands/demo.ts')).demo(options));

  define(program, 'serve', 'migrate the database and serve the API', ['serve'])
    .addHelpText('after', SETTINGS)
    .action(async () => (await import('../commands/serve.ts')).serve());

  withService(define(program, 'host', "run a folder's modules, and reload each when it changes", ['host ./modules']))
    .argument('<dir>', 'holds NAME.js, NAME.config.yaml and NAME.plan.yaml files')
    .addHelpText('after', '\nSet AMQP_URL where the service has a broker; unset, modules poll.')
    .action(async (directory, options) => (await import('../commands/host.ts')).host(directory, options));
}
