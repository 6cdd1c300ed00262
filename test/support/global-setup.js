import { once } from 'node:events';
import { createServer } from 'node:http';
import { SHORT_RUN_FLAGS } from './node.js';
import { startPostgres } from './postgres.js';
import { installLine, missingServers } from './programs.js';
import { startRabbitmq } from './rabbitmq.js';
import { cleanUp, onCleanup } from './resources.js';
import { ROOT, startService } from './service.js';

/** Hands out databases and virtual hosts to the test files. Each shared server starts when it is first asked for. */
export default async function setUp() {
  let postgres;
  let rabbitmq;
  let embedded;
  const makers = {
    async '/database'() {
      postgres ??= startPostgres();
      return (await postgres).createDatabase();
    },
    '/embedded'() {
      const command = [process.execPath, ...SHORT_RUN_FLAGS, `${ROOT}dist/cli/main.js`];
      embedded ??= startService({}, { command }).then((service) => service.stop().then(() => service.cwd));
      return embedded;
    },
    async '/vhost'() {
      rabbitmq ??= startRabbitmq({ management: true });
      return (await rabbitmq).createVhost();
    },
  };
  const desk = createServer(async (request, response) => {
    response.setHeader('connection', 'close');
    try {
      response.end(await makers[request.url]());
    } catch (error) {
      response.writeHead(500).end(error.stack);
    }
  });
  await once(desk.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => desk.close());
  process.env.TEST_SHARED_SERVERS = `http://127.0.0.1:${desk.address().port}`;

  globalThis.tearDownSharedServers = async () => {
    await cleanUp();
    const missing = missingServers();
    if (missing.length > 0)
      console.warn(`\nSuites that need ${missing.join(' or ')} cannot run here: ${installLine(missing)}`);
  };
}
