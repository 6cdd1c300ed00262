import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { connectBroker } from '../../src/broker/index.ts';
import { describeFailure, openDatabase } from '../../src/store/database/index.ts';
import { eventually, onCleanup } from '../support/index.ts';

export function recordingLogger() {
  const warnings = [];
  const warn = (message, details) => warnings.push({ message, ...details });
  return { warnings, warn, error: warn, info() {} };
}

export async function open(options) {
  const database = await openDatabase({ dataDir: '', logger: recordingLogger(), ...options });
  onCleanup(database.close);
  return database;
}

export const failureOf = (work) => work.then(() => 'succeeded', describeFailure);

export async function readyBroker(url, options = {}) {
  const logger = recordingLogger();
  const broker = connectBroker({ url, logger, ...options });
  onCleanup(broker.close);
  await eventually(async () => broker.canPublish && (await broker.inspect('none')) === 'missing');
  let sent = 0;
  const publish = (queue, body = '{}') =>
    new Promise((resolve) => {
      const message = { queue, body, messageId: `m${++sent}`, type: 't', headers: {} };
      broker.publish(message, (delivered, outcome) => resolve({ delivered, ...outcome }));
    });
  const send = async (queue, body?) => (await publish(queue, body)).delivered;
  return { broker, publish, send, warnings: logger.warnings };
}

/** A link to the server at `target` that a test can cut, freeze and mend. */
export async function startLink(target) {
  const url = new URL(target);
  const serverPort = Number(url.port);
  const sockets = new Set();
  const sent = [];
  let state = 'open';
  const track = (socket) => {
    sockets.add(socket);
    return socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  };
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    track(client);
    if (state === 'cut') client.destroy();
    if (state !== 'open') return;
    client.on('data', (chunk) => sent.push(chunk));
    client.pipe(track(connect({ port: serverPort, host: '127.0.0.1', noDelay: true }))).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.port = server.address().port;
  const link = {
    url: url.href,
    sentAsHex: () => Buffer.concat(sent).toString('hex'),
    cut() {
      state = 'cut';
      for (const socket of sockets) socket.destroy();
    },
    /** Nothing gets through, and nothing closes. */
    freeze() {
      state = 'frozen';
      for (const socket of sockets) socket.unpipe().pause();
    },
    /** New connections work, while the old ones stay silent: another machine has taken over the address. */
    failOver() {
      link.freeze();
      state = 'open';
    },
    mend() {
      link.cut();
      state = 'open';
    },
  };
  onCleanup(() => {
    link.cut();
    server.close();
  });
  return link;
}
