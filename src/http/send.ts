/** Answers are built as JSON text, so that stored JSON goes out without being parsed. */
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { MIB } from '../common/time/units.ts';

/** A JSON value, or the members of a JSON list, which are printed only as the client takes them. */
export type Data = string | IterableIterator<string>;

/**
 * The members of a JSON list that become ready in any order. Each promise gives a function that prints its member,
 * which is called only once the client can take more text. No promise may reject.
 */
export type PendingMembers = Promise<() => string>[];

const JSON_TYPE = 'application/json; charset=utf-8';
/** The length at which text is written out, rather than joined with more. */
const WRITE_CHARACTERS = MIB;
const LIST_OPENING = '{"data":[';
const LIST_CLOSING = '],"status":null}';

export const success = (data: string) => `{"data":${data},"status":null}`;

export function sendJson(response: ServerResponse, status: number, text: string, more?: OutgoingHttpHeaders): void {
  response.writeHead(status, { 'Content-Type': JSON_TYPE, 'Content-Length': Buffer.byteLength(text), ...more });
  response.end(text);
}

export function sendData(response: ServerResponse, data: Data | PendingMembers): void {
  if (typeof data === 'string') sendJson(response, 200, success(data));
  else if (Array.isArray(data)) sendAsReady(response, data);
  else sendList(response, data);
}

/** One write, unless the list is long: a thousand large pipelines would not fit in one string. */
function sendList(response: ServerResponse, list: IterableIterator<string>): void {
  let members = '';
  let next = list.next();
  for (; !next.done; next = list.next()) {
    members += members ? `,${next.value}` : next.value;
    if (members.length > WRITE_CHARACTERS) break;
  }
  if (next.done) sendJson(response, 200, success(`[${members}]`));
  else streamList(response, members, list);
}

function streamList(response: ServerResponse, first: string, rest: Iterable<string>): void {
  function* parts() {
    yield LIST_OPENING + first;
    for (const member of rest) yield `,${member}`;
    yield LIST_CLOSING;
  }
  response.writeHead(200, { 'Content-Type': JSON_TYPE });
  // This fails only when the client has disconnected, so there is nobody to send an error to.
  pipeline(Readable.from(parts(), { highWaterMark: 1 }), response).catch(() => {});
}

/** Aborts when the client stops waiting for its answer. */
export function disconnectSignal(response: ServerResponse): AbortSignal {
  if (response.destroyed) return AbortSignal.abort();
  const controller = new AbortController();
  response.once('close', () => response.writableEnded || controller.abort());
  return controller.signal;
}

/** Resolves once the socket has taken the bytes, whose buffer may then be used again, or the signal aborts. */
export function writeAndWait(response: ServerResponse, bytes: Buffer, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = () => {
      signal.removeEventListener('abort', finish);
      resolve();
    };
    if (signal.aborted) return resolve();
    signal.addEventListener('abort', finish);
    response.write(bytes, finish);
  });
}

/** Sends each member as it becomes ready, on a line of its own. The whole answer is still one JSON envelope. */
function sendAsReady(response: ServerResponse, members: PendingMembers): void {
  const ready: (() => string)[] = [];
  let printed = 0;
  let isScheduled = false;

  function write(): void {
    isScheduled = false;
    if (response.destroyed || response.writableEnded || response.writableNeedDrain) return;
    let text = response.headersSent ? '' : `${LIST_OPENING}\n`;
    try {
      for (let print = ready.shift(); print; print = text.length < WRITE_CHARACTERS ? ready.shift() : undefined) {
        text += `${printed++ === 0 ? '' : ','}${print()}\n`;
      }
    } catch (error) {
      response.destroy(error as Error);
      return;
    }
    if (printed < members.length) {
      // The header asks nginx, and proxies that follow it, to pass each line on at once.
      if (!response.headersSent) response.writeHead(200, { 'Content-Type': JSON_TYPE, 'X-Accel-Buffering': 'no' });
      if (response.write(text) && ready.length > 0) schedule();
    } else if (response.headersSent) response.end(text + LIST_CLOSING);
    else sendJson(response, 200, text + LIST_CLOSING);
  }

  // Waits a tick, so that the members that one commit makes ready go out in one write.
  function schedule(): void {
    if (!isScheduled) process.nextTick(write);
    isScheduled = true;
  }

  response.on('drain', schedule);
  if (members.length === 0) schedule();
  for (const member of members) {
    void member.then((print) => {
      ready.push(print);
      schedule();
    });
  }
}
