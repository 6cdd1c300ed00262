import { readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { ROOT } from '../support/index.ts';

/** The built files and the packages that an entry point loads at once. */
function loadedBy(entry: string): string[] {
  const files = new Set([join(ROOT, entry)]);
  const packages = new Set<string>();
  for (const file of files) {
    for (const [, name] of readFileSync(file, 'utf8').matchAll(/^(?:import|export) .*?from '(.+)';$/gm)) {
      if (name.startsWith('.')) files.add(join(dirname(file), name));
      else packages.add(name);
    }
  }
  return [...packages, ...[...files].map((file) => relative(ROOT, file))];
}

test('the builder loads no server code', () => {
  const loaded = loadedBy('dist/sdk/builder/index.js');
  expect(loaded).toContain('dist/sdk/builder/graph.js');
  const allowed = /^(zod|fastest-levenshtein|dist\/(sdk\/|common\/|plan\/(sources|paths|amqp)\.js|api\/issues\.js))/;
  expect(loaded.filter((name) => !allowed.test(name))).toEqual([]);
});

test('the test kit loads no database, broker or HTTP server', () => {
  const loaded = loadedBy('dist/sdk/testing/index.js');
  expect(loaded).toContain('dist/engine/decide.js');
  expect(loaded.filter((name) => /^(pg|amqplib|express|drizzle|winston|@electric)/.test(name))).toEqual([]);
});
