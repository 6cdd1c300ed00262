import { ROOT, run } from '../support/index.ts';

const PRINT_EACH_MODULE = `
  import { writeSync } from 'node:fs';
  export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));`;

async function loadedBy(name: string): Promise<string[]> {
  const script = `
    import { register } from 'node:module';
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(PRINT_EACH_MODULE)}`)});
    await import('shiftline/${name}');`;
  const loaded = (await run(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT })).trim().split('\n');
  expect(loaded).toContainEqual(expect.stringContaining(`dist/sdk/${name}/index.js`));
  return loaded;
}

test('the client loads only its own and the common code and the tracing API, and nothing of Node', async () => {
  const foreign = (await loadedBy('client')).filter(
    (url) => !/dist\/(sdk\/client|common)\/|fastest-lev|@opentelemetry\/api\//.test(url),
  );
  expect(foreign).toEqual([]);
});

test.each(['consumer', 'builder'])('the %s loads no server code', async (name) => {
  const server = /dist\/(engine|store|runtime|http|cli|service|config)\b|node_modules\/(express|pg|drizzle|@electric)/;
  expect((await loadedBy(name)).filter((url) => server.test(url))).toEqual([]);
});
