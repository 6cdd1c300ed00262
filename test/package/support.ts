import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, USER_TSCONFIG } from '../sdk/types/compile.ts';
import { ROOT, run, tempDirectory } from '../support/index.ts';

export const PATIENCE = 300_000;

// What `npm test` adds would point a nested npm, or its tools, back at this checkout.
export const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local)/.test(name)),
  ),
  PATH: process.env.PATH.split(':')
    .filter((directory) => !directory.includes('node_modules/.bin'))
    .join(':'),
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_prefer_offline: 'true',
};

/** The folder of a new project that has installed these. */
export async function projectWith(packages: string[]) {
  const cwd = tempDirectory('app');
  writeFileSync(join(cwd, 'package.json'), '{"private": true}');
  await run('npm', ['install', ...packages], { cwd, env });
  return cwd;
}

/** Compiles an ES module that uses all four parts of the SDK from the named package, and runs it against a service. */
export async function expectTypedProgramToRun(cwd: string, packageName: string, url: string) {
  const program = readFileSync(join(ROOT, 'test/package/sdk-user.mts'), 'utf8');
  writeFileSync(join(cwd, 'main.mts'), program.replaceAll("'shiftline/", `'${packageName}/`));
  const compilerOptions = { ...USER_TSCONFIG.compilerOptions, skipLibCheck: false };
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  expect(compile(cwd).map(({ text }) => text)).toEqual([]);
  const printed = await run(process.execPath, ['main.mjs'], { cwd, env: { PATH: env.PATH, SHIFTLINE_URL: url } });
  expect(printed).toMatch('[3,7]');
}
