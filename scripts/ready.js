// Installs and builds whatever is missing or stale, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { BUILD_STAMP, sourceFingerprint } from './fingerprint.js';

const textOf = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : undefined);
const packagesOf = (lockfile) => JSON.parse(textOf(lockfile) ?? '{"packages": {}}').packages;

function isInstalled({ withDevTools }) {
  // A link means that somebody else manages the directory, and `npm ci` would empty it for them too.
  if (lstatSync('node_modules', { throwIfNoEntry: false })?.isSymbolicLink()) return true;
  const installed = packagesOf('node_modules/.package-lock.json');
  return Object.entries(packagesOf('package-lock.json'))
    .filter(([path, { optional, dev, devOptional }]) => path && !optional && (withDevTools || !(dev || devOptional)))
    .every(([path, { version }]) => installed[path]?.version === version);
}

const isBuilt = () => textOf(BUILD_STAMP) === sourceFingerprint();

function npm(command) {
  console.error(`Running npm ${command}`);
  const { status } = spawnSync(`npm ${command}`, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (!isInstalled({ withDevTools: process.argv.includes('--dev') || !isBuilt() })) {
  npm('ci --include=dev --no-audit --no-fund');
}
if (!isBuilt()) npm('run build --silent');
