// Builds dist/. Types are checked by `npm run typecheck`, so that starting and testing do not wait for it.
import { execSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync, writeFileSync } from 'node:fs';
import { BUILD_STAMP, sourceFingerprint } from './fingerprint.js';

const fingerprint = sourceFingerprint();
rmSync('dist', { recursive: true, force: true });
execSync('tsc --noCheck', { stdio: 'inherit' });
// They import `shiftline/…` as users do, so they are compiled apart from it.
execSync(
  'tsc -p consumers --noCheck --noResolve --noEmit false --declaration false --rootDir consumers --outDir dist/consumers',
  { stdio: 'inherit' },
);
chmodSync('dist/cli/main.js', 0o755);
// Scalar's standalone bundle. This package of theirs ships it with a tenth of @scalar/api-reference's dependencies.
cpSync('node_modules/@scalar/fastify-api-reference/dist/js/standalone.js', 'dist/assets/scalar.js');
execSync('vite build console --logLevel warn', { stdio: 'inherit', env: { ...process.env, NODE_ENV: 'production' } });
const { planFileSchema } = await import('../dist/api/plan-file-schema.js');
writeFileSync('dist/assets/plan.schema.json', JSON.stringify(planFileSchema(), null, 2));
writeFileSync(BUILD_STAMP, fingerprint);
