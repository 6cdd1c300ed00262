import { consume } from './amqp.js';
import { poll } from './polling.js';
import { installLine, missingServers } from './programs.js';
import { realEnv } from './shared.ts';
import { startService } from './test-service.ts';

type Server =
  | 'postgres'
  | 'rabbitmq'
  | 'chromium'
  | 'pgbouncer'
  | 'prometheus'
  | 'openssl'
  | 'bash'
  | 'curl'
  | 'grep'
  | 'sed'
  | 'celery'
  | 'pika';

/** A `describe` that is skipped where one of `servers` is not installed. With CI=true that is a failure. */
export function describeWith(servers: Server[], name: string, body: () => void) {
  const missing = missingServers(servers);
  if (missing.length === 0) return describe(name, body);
  const reason = `${name} (needs ${missing.join(' and ')}: ${installLine(missing)})`;
  if (process.env.CI !== 'true') return describe.skip(reason, body);
  test(name, () => {
    throw new Error(`CI allows no skip: ${reason}`);
  });
}

export const describeReal = (name: string, body: () => void) => describeWith(['postgres', 'rabbitmq'], name, body);

function setUp(hasBroker: boolean, env: object, options: { clock?: boolean }) {
  const setup = {
    hasBroker,
    service: undefined,
    api: undefined,
    work: async (queueName: string, handle?) =>
      hasBroker ? consume(setup.service.env.AMQP_URL, queueName, handle) : poll(setup.api, queueName, handle),
  };
  beforeAll(async () => {
    setup.service = await startService({ ...(hasBroker && (await realEnv())), ...env }, options);
    setup.api = setup.service.api;
  }, 120_000);
  afterAll(() => setup.service?.kill());
  return setup;
}

export type Setup = ReturnType<typeof setUp>;

/** A suite with one service on Postgres and RabbitMQ. */
export function onReal(name: string, body: (setup: Setup) => void, env = {}, options = {}) {
  describeReal(`${name}, on Postgres and RabbitMQ`, () => body(setUp(true, env, options)));
}

/** A suite with one service on the embedded store, without a broker. */
export function onEmbedded(name: string, body: (setup: Setup) => void, env = {}, options = {}) {
  describe(`${name}, embedded and polling`, () => body(setUp(false, env, options)));
}

export function onBothSetups(name: string, body: (setup: Setup) => void, env = {}, options = {}) {
  onEmbedded(name, body, env, options);
  onReal(name, body, env, options);
}
