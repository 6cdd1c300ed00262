// A checker that never fails proves nothing, so it can be run against a broken copy of the build.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDirectory } from '../test/support/resources.js';
import { ROOT } from '../test/support/service.js';

const LOOK_IN_OUTBOX = /await findQueuesWithUnsent\(.*?\.now\(\)\)/;

/** Returns the root of a copy whose relay never looks for unsent messages. */
export function copyWithoutOutboxRecovery() {
  const root = tempDirectory('sabotaged');
  cpSync(join(ROOT, 'dist'), join(root, 'dist'), { recursive: true });
  for (const name of ['package.json', 'node_modules', 'drizzle']) symlinkSync(join(ROOT, name), join(root, name));
  const relay = join(root, 'dist/delivery/relay.js');
  const code = readFileSync(relay, 'utf8');
  if (!LOOK_IN_OUTBOX.test(code)) throw new Error(`The relay has changed: it no longer matches ${LOOK_IN_OUTBOX}`);
  writeFileSync(relay, code.replace(LOOK_IN_OUTBOX, '[]'));
  return root;
}
