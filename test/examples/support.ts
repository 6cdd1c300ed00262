import { readFileSync } from 'node:fs';
import { apiAt, describeReal, freePort, ROOT, realEnv, startProcess, tempDirectory } from '../support/index.ts';

const { scripts } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));

type IsReady = (logs: string) => boolean;

/** A suite on the example as its npm script starts it. The build that the script begins with is already made. */
export function exampleSuite(name: string, isReady: IsReady, body: (example) => void, hasBroker: boolean, env = {}) {
  const example = { hasBroker, env: undefined, process: undefined, api: undefined };
  beforeAll(async () => {
    const PORT = await freePort();
    const TMPDIR = tempDirectory('example');
    example.env = { PATH: process.env.PATH, PORT, TMPDIR, ...(hasBroker && (await realEnv())), ...env };
    const command = scripts[`example:${name}`].split(' && ').at(-1);
    example.process = startProcess('sh', ['-c', command], { cwd: ROOT, env: example.env });
    example.api = apiAt(`http://127.0.0.1:${PORT}`);
    await example.process.until(() => isReady(example.process.logs()));
  }, 120_000);

  body(example);

  test('stops cleanly, with its service', async () => {
    expect(example.process.logs()).toContain(hasBroker ? 'transport: RabbitMQ' : 'transport: polling');
    expect(await example.process.stop('SIGINT')).toEqual({ code: 0, signal: null });
    await expect(example.api.get('/plan')).rejects.toThrow();
  });
}

export function describeExample(name: string, isReady: IsReady, body: (example) => void) {
  describe(`the ${name} example, on the embedded default`, () => exampleSuite(name, isReady, body, false));
  describeReal(`the ${name} example, on Postgres and RabbitMQ`, () => exampleSuite(name, isReady, body, true));
}
