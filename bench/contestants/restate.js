import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../test/support/resources.js';
import { jsonClient } from '../lib/http.js';
import { onlyLoopback } from '../lib/namespace.js';

async function startServer(sitting) {
  if (!onlyLoopback()) {
    throw new Error("Restate's server calls home as it starts, so it runs only where there is nothing but loopback");
  }
  const [nodePort, adminPort, ingressPort] = [await freePort(), await freePort(), await freePort()];
  const configFile = join(sitting.directory, 'restate.toml');
  await writeFile(
    configFile,
    `base-dir = ${JSON.stringify(join(sitting.directory, 'restate'))}
default-num-partitions = 1
disable-telemetry = true
disable-prometheus = true
log-filter = "error"
listen-mode = "tcp"
bind-address = "127.0.0.1:${nodePort}"
advertised-address = "http://127.0.0.1:${nodePort}"
[admin]
bind-address = "127.0.0.1:${adminPort}"
[ingress]
bind-address = "127.0.0.1:${ingressPort}"
`,
  );
  const program = import.meta.resolve(`@restatedev/restate-server-linux-${process.arch}/bin/restate-server`);
  const server = sitting.spawn('Restate', fileURLToPath(program), ['--no-logo', '--config-file', configFile]);
  const admin = sitting.closing(jsonClient(`http://127.0.0.1:${adminPort}`));
  const ingress = sitting.closing(jsonClient(`http://127.0.0.1:${ingressPort}`));
  await server.until(() => admin.get('/deployments'));
  return { ...server, admin, ingress };
}

async function start(sitting, roles) {
  const server = await sitting.shared(startServer);
  const pids = { service: server.pid };
  for (const [name, role] of Object.entries(roles)) {
    const deployment = await sitting.fork('restate', { role }, { RESTATE_LOGGING: 'ERROR' });
    await server.admin.post('/deployments', { uri: deployment.url });
    pids[name] = deployment.pid;
  }
  const run = (input) => server.ingress.post(`/${roles.workflow}/run`, input);
  await server.until(() => run({ run: 0 }));
  return { pids, run };
}

export const restateCalls = (sitting) => start(sitting, { worker: 'steps', workflow: 'calls' });
export const restateInline = (sitting) => start(sitting, { workflow: 'inline' });
