import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The directory that holds package.json. This file lies two levels below it, in src/ and in dist/ alike. */
export const packageRoot = resolve(fileURLToPath(import.meta.url), '../../..');

export function packageVersion(): string {
  return JSON.parse(readFileSync(resolve(packageRoot, 'package.json'), 'utf8')).version;
}
