import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Channel, type ChannelModel, connect, credentials } from 'amqplib';
import { KIB } from '../common/time/units.ts';
import { within } from '../common/time/within.ts';

const CONNECT_TIMEOUT_MS = 5000;
/** The pause after every address has been tried. */
const RETRY_MS = 500;
const CLOSE_TIMEOUT_MS = 1000;
/** The most that goes into one socket write. */
const WRITE_BYTES = 256 * KIB;
/**
 * RabbitMQ drops a connection after two to three heartbeat intervals of silence. This is the longest interval with
 * which a dead consumer's tasks reach another consumer within 10 s.
 */
const HEARTBEAT_SECONDS = 3;
const HEARTBEAT_TICK_MS = 500;

export interface ConnectionOptions {
  urls: URL[];
  /** Shown in RabbitMQ's list of connections. */
  name: string;
  /** A `heartbeat` in the URL takes precedence. */
  heartbeatSeconds?: number;
  /** Prepares each new connection. If it throws, the connection is dropped and made again. */
  opened?(model: ChannelModel): Promise<unknown>;
  /** A connection ended, or an attempt failed. */
  lost(reason: string): void;
}

/** What amqplib's types leave out of its connection. `heartbeat` is in seconds, and 0 if heartbeats are off. */
interface ConnectionInternals {
  stream: Socket;
  heartbeat: number;
  sendHeartbeat(): void;
  /** False where no whole frame has arrived. */
  recvFrame(): unknown;
  recvSinceLastCheck: boolean;
  channelMax: number;
  frameMax: number;
  /** By number. Each buffer holds the frames that its channel has yet to send, and ends after the channel closes. */
  channels: { buffer: Readable }[];
  /** A set bit is a number in use. */
  freeChannels: { set(number: number): void; clear(number: number): void };
  releaseChannel(number: number): void;
}

/**
 * A connection that is made again whenever it ends, to the next of `urls`. amqplib's own recovery only half-closes
 * a dead socket, which then keeps its buffers, and keeps the process from exiting.
 */
export class Connection {
  /** Set while connected. */
  model: ChannelModel | undefined;
  private readonly closing = new AbortController();
  private attempt = new AbortController();
  private readonly running: Promise<void>;
  /** The connection that `pause` was called on. A new one starts unpaused, as it must read to set itself up. */
  private paused: ConnectionInternals | undefined;

  constructor(options: ConnectionOptions) {
    this.running = this.keepConnected(options);
  }

  /** Reads nothing more, so that TCP holds the broker back. Acknowledgements and heartbeats still go out. */
  pause(): void {
    this.paused = this.model?.connection as unknown as ConnectionInternals | undefined;
  }

  resume(): void {
    const { paused } = this;
    this.paused = undefined;
    if (paused) setImmediate(() => paused.stream.destroyed || paused.stream.emit('readable'));
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.resume();
    if (this.model) await within(CLOSE_TIMEOUT_MS, this.model.close());
    this.attempt.abort();
    await within(CLOSE_TIMEOUT_MS, this.running);
  }

  private async keepConnected(options: ConnectionOptions): Promise<void> {
    const { urls, lost } = options;
    const { signal } = this.closing;
    // Starting at a random address spreads the connections over a cluster's nodes.
    const first = randomInt(urls.length);
    for (let tries = 1; !signal.aborted; tries++) {
      const url = urls[(first + tries) % urls.length] as URL;
      this.attempt = new AbortController();
      const reason: NodeJS.ErrnoException | undefined = await this.connectOnce(url, options).catch((error) => error);
      this.model = undefined;
      this.attempt.abort();
      if (signal.aborted) return;
      lost(reason?.message || reason?.code || 'the connection closed');
      if (tries % urls.length === 0) await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** Connects, and resolves when that connection has ended. */
  private async connectOnce(url: URL, { name, heartbeatSeconds = HEARTBEAT_SECONDS, opened }: ConnectionOptions) {
    const address = new URL(url);
    if (!address.searchParams.has('heartbeat')) address.searchParams.set('heartbeat', String(heartbeatSeconds));
    const { username, password } = url;
    const options = {
      // amqplib would decode each byte of a UTF-8 sequence as a character.
      credentials: username || password ? credentials.plain(decode(username), decode(password)) : undefined,
      noDelay: true,
      timeout: CONNECT_TIMEOUT_MS,
      clientProperties: { connection_name: name },
      // amqplib passes these two on to the socket. Aborting the signal destroys it.
      highWaterMark: WRITE_BYTES,
      signal: this.attempt.signal,
    };
    const model = await connect(address.href, options);
    model.on('error', () => {}); // 'close' follows, with the same error.
    const ended = new Promise<Error | undefined>((resolve) => model.once('close', resolve));
    const internals = model.connection as unknown as ConnectionInternals;
    batchWrites(internals.stream);
    delayNumberReuse(internals);
    const isPaused = () => this.paused === internals;
    // amqplib reads on 'readable', which pausing the socket does not stop.
    const recvFrame = internals.recvFrame.bind(internals);
    internals.recvFrame = () => !isPaused() && recvFrame();
    if (internals.heartbeat > 0) tightenHeartbeats(model, internals, isPaused);
    this.model = model;
    await opened?.(model);
    return ended;
  }
}

/** How many channels the connection may have open. */
export function channelMaxOf(model: ChannelModel): number {
  return (model.connection as unknown as ConnectionInternals).channelMax;
}

export function frameMaxOf(model: ChannelModel): number {
  return (model.connection as unknown as ConnectionInternals).frameMax;
}

/** Resolves when an open channel has closed, and no longer counts towards `channelMaxOf`. */
export function whenNumberIsFree(channel: Channel): Promise<unknown> {
  const { connection, ch } = channel as unknown as { connection: ConnectionInternals; ch: number };
  return new Promise((resolve) => connection.channels[ch]?.buffer.once('close', resolve));
}

/**
 * amqplib frees a closed channel's number while its last frames may still be unsent. The next channel's opening would
 * overtake them, and RabbitMQ answers that by closing the connection.
 */
function delayNumberReuse(connection: ConnectionInternals): void {
  const release = connection.releaseChannel.bind(connection);
  const draining = new Set<Readable>();
  // On a lost connection they would never end.
  connection.stream.once('close', () => {
    for (const buffer of draining) buffer.destroy();
  });
  connection.releaseChannel = (number) => {
    const { buffer } = connection.channels[number] as { buffer: Readable };
    release(number);
    connection.freeChannels.set(number);
    draining.add(buffer);
    buffer.once('close', () => {
      draining.delete(buffer);
      connection.freeChannels.clear(number);
    });
    if (connection.stream.destroyed) buffer.destroy();
  };
}

/** amqplib writes each message by itself, in one loop. Corking turns that loop into a single system call. */
function batchWrites(socket: Socket): void {
  const write = socket.write.bind(socket);
  const uncork = () => socket.uncork();
  socket.write = (chunk: Uint8Array) => {
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(uncork);
    }
    return write(chunk);
  };
}

/**
 * amqplib sends one heartbeat an interval, so RabbitMQ may drop a process whose event loop blocks for just one more.
 * Sending them often leaves it nearly two. This also gives up on a silent broker after two intervals, not up to three.
 */
function tightenHeartbeats(model: ChannelModel, connection: ConnectionInternals, isPaused: () => boolean): void {
  const { stream, heartbeat } = connection;
  let bytesRead = stream.bytesRead;
  // Counted in ticks, so that time for which this process was blocked does not count as the broker's silence.
  let silentMs = 0;
  const timer = setInterval(() => {
    // A paused connection cannot hear the broker, so neither this check nor amqplib's may take that for silence.
    connection.recvSinceLastCheck ||= isPaused();
    silentMs = stream.bytesRead === bytesRead && !isPaused() ? silentMs + HEARTBEAT_TICK_MS : 0;
    bytesRead = stream.bytesRead;
    if (silentMs >= 2000 * heartbeat) stream.destroy(new Error('Heartbeat timeout'));
    else connection.sendHeartbeat();
  }, HEARTBEAT_TICK_MS);
  model.once('close', () => clearInterval(timer));
}
