import { once } from 'node:events';
import { createServer, IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import type { Express } from 'express';

/** Longer than a load balancer's (60 s to 10 minutes), so that it never reuses a connection just being closed. */
const KEEP_ALIVE_MS = 620_000;
const BACKLOG = 4096;
const STOP_TIMEOUT_MS = 10_000;
const IDLE_SWEEP_MS = 25;
/**
 * Linux asks for more only once a third of a socket's send buffer is free, and that buffer grows to 4 MiB. So a reader
 * that takes 50 KiB a second may show no progress for nearly this long.
 */
const STALL_MS = 30_000;
const STALL_SWEEP_MS = 1000;

interface Listener {
  url: string;
  /** Answers the requests under way, then closes their connections. */
  stop(): Promise<void>;
}

export async function listen(router: Express, host: string, port: number): Promise<Listener> {
  const server = serverFor(router);
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason =
      code === 'EADDRINUSE' ? 'another program uses it. Set PORT to a free port' : `${message}. Check HOST and PORT`;
    throw new Error(`Cannot listen on port ${port} of ${host}: ${reason}.`);
  }
  server.once('close', dropStalledReaders(sockets));
  const url = `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  return { url, stop: () => stop(server, sockets) };
}

/** Ends each connection that has bytes to send, and takes none of them. Returns the function that stops watching. */
function dropStalledReaders(sockets: Set<Socket>): () => void {
  const stalls = new WeakMap<Socket, { taken: number; ms: number }>();
  const sweep = setInterval(() => {
    for (const socket of sockets) {
      if (socket.writableLength === 0) continue;
      const taken = socket.bytesWritten - socket.writableLength;
      const stall = stalls.get(socket);
      // Counted in sweeps, so that time for which this process was blocked does not count against the reader.
      const ms = stall?.taken === taken ? stall.ms + STALL_SWEEP_MS : 0;
      // A reset also frees the kernel's buffer, which a plain close would go on trying to send.
      if (ms >= STALL_MS) socket.resetAndDestroy();
      else stalls.set(socket, { taken, ms });
    }
  }, STALL_SWEEP_MS);
  return () => clearInterval(sweep);
}

/**
 * Express swaps the prototype of every request and response, which throws V8 off its fast paths. Creating them with
 * those prototypes already in place makes the swap a no-op.
 */
function serverFor(router: Express): Server {
  class Request extends IncomingMessage {}
  class Response<Incoming extends IncomingMessage> extends ServerResponse<Incoming> {}
  router.request = Object.setPrototypeOf(Request.prototype, router.request);
  router.response = Object.setPrototypeOf(Response.prototype, router.response);
  return createServer({ IncomingMessage: Request, ServerResponse: Response, keepAliveTimeout: KEEP_ALIVE_MS }, router);
}

async function stop(server: Server, sockets: Set<Socket>): Promise<void> {
  server.prependListener('request', (_request, response) => response.setHeader('Connection', 'close'));
  // `close` ends only the connections that are idle at that moment, and not those that a browser opened in advance.
  const sweep = setInterval(() => {
    server.closeIdleConnections();
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  }, IDLE_SWEEP_MS);
  const limit = setTimeout(() => server.closeAllConnections(), STOP_TIMEOUT_MS);
  await once(server.close(), 'close');
  clearInterval(sweep);
  clearTimeout(limit);
}
