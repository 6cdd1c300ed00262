// Builds dist/. Types are checked by `npm run typecheck`, so that starting and testing do not wait for it.
import { execSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { BUILD_STAMP, sourceFingerprint } from './fingerprint.js';

const fingerprint = sourceFingerprint();
rmSync('dist', { recursive: true, force: true });
execSync('tsc --noCheck', { stdio: 'inherit' });
if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);
writeFileSync(BUILD_STAMP, fingerprint);
