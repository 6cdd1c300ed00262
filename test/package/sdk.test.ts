import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onReal, ROOT, run, startService, tempDirectory } from '../support/index.ts';
import { env, expectTypedProgramToRun, PATIENCE, projectWith } from './support.ts';

describe('shiftline-sdk, packed and installed with zod', () => {
  let tarball: string;
  let cwd: string;
  let url: string;
  beforeAll(async () => {
    const packed = tempDirectory('pack');
    await run('npm', ['run', 'pack:sdk', '--', packed], { cwd: ROOT, env });
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    tarball = join(packed, `shiftline-sdk-${version}.tgz`);
    [cwd, { url }] = await Promise.all([projectWith([tarball, 'zod']), startService({})]);
  }, PATIENCE);

  test('takes under 25 MB, with nothing of the server', async () => {
    const kibibytes = Number.parseInt(await run('du', ['-sk', 'node_modules'], { cwd }), 10);
    expect(kibibytes * 1024).toBeLessThan(25e6);
    const installed = readdirSync(join(cwd, 'node_modules'));
    for (const name of ['pg', '@electric-sql', 'drizzle-orm', 'express']) expect(installed).not.toContain(name);
    const manifest = JSON.parse(readFileSync(join(cwd, 'node_modules/shiftline-sdk/package.json'), 'utf8'));
    expect(Object.keys(manifest.peerDependencies)).toEqual(['zod', '@opentelemetry/api']);
  });

  test('gives a client that a browser can load', async () => {
    writeFileSync(join(cwd, 'page.js'), "export * from 'shiftline-sdk/client';");
    const args = ['page.js', '--platform', 'browser'];
    const bundled = await run(join(ROOT, 'node_modules/.bin/rolldown'), args, { cwd, env });
    expect(bundled).toContain('createClient');
    expect(bundled).not.toMatch(/^import /m);
  });

  test('gives a plan module that the command line reads', async () => {
    const module = `import { plan } from 'shiftline-sdk/builder';
      export default plan('greet').run('hello', ({ params }) => params, () => 'Hello');`;
    const folder = tempDirectory('modules');
    writeFileSync(join(folder, 'greet.mjs'), module);
    const args = [join(ROOT, 'dist/cli/main.js'), 'register', 'greet.mjs', '--url', url];
    expect(await run(process.execPath, args, { cwd: folder })).toContain('greet');
  });

  test('works with types from an ES module project', async () => {
    await expectTypedProgramToRun(await projectWith([tarball, 'zod', '@types/node@20']), 'shiftline-sdk', url);
  });

  test(
    'works with types from a CommonJS project under ts-jest',
    async () => {
      const cwd = await projectWith([tarball, 'zod', 'jest@30', 'ts-jest@29', 'typescript@5', '@types/jest@30']);
      // As NestJS 10 sets a project up: not strict, and without esModuleInterop.
      const compilerOptions = { module: 'commonjs', target: 'es2021', skipLibCheck: true };
      writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
      cpSync(join(ROOT, 'test/package/jest-user.cts'), join(cwd, 'user.test.ts'));
      const args = ['node_modules/jest/bin/jest.js', '--preset', 'ts-jest', '--no-cache', '--testTimeout', '30000'];
      const printed = await run(process.execPath, args, { cwd, env: { PATH: env.PATH, SHIFTLINE_URL: url } });
      expect(printed).toContain('3 passed, 3 total');
    },
    PATIENCE,
  );

  onReal('its consumer', (setup) => {
    test('completes a task from RabbitMQ, as an ES module and as CommonJS', async () => {
      cpSync(join(ROOT, 'test/package/broker-user.cjs'), join(cwd, 'broker-user.cjs'));
      const settings = { SHIFTLINE_URL: setup.service.url, AMQP_URL: setup.service.env.AMQP_URL };
      const printed = await run(process.execPath, ['broker-user.cjs'], { cwd, env: { PATH: env.PATH, ...settings } });
      expect(printed).toContain('RabbitMQ at amqp://');
      expect(printed).toContain('["CJS","ESM"]');
    });
  });
});
