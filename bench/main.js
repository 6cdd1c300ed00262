import { cpus, totalmem } from 'node:os';
import { compare } from './compare.js';
import { CONTESTANTS } from './contestants/index.js';
import { onlyLoopback, rerunInNamespace } from './lib/namespace.js';
import { Sitting } from './lib/sitting.js';
import { readOptions } from './options.js';

const options = readOptions();
const comparing = options.scenarios.length === 0;

const absent = comparing ? options.only.filter((name) => CONTESTANTS[name].whyAbsent?.()) : [];
options.only = options.only.filter((name) => !absent.includes(name));

if (comparing && options.only.some((name) => CONTESTANTS[name].offline) && !onlyLoopback()) {
  process.exit(await rerunInNamespace());
}

console.log(`${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const name of absent) console.log(`Left out ${name}: ${CONTESTANTS[name].whyAbsent()}`);
try {
  if (comparing && options.only.length > 0) await new Sitting(options).hold(compare);
  for (const name of options.scenarios) {
    const { default: scenario } = await import(`./scenarios/${name}.js`);
    await new Sitting(options).hold(scenario);
  }
} catch (error) {
  console.error(error);
  // Runs that were in flight may never be answered.
  process.exit(1);
}
