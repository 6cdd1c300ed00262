/** Answers are built as JSON text, so that stored text goes out unparsed. */
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { MIB } from '../common/units.ts';

/** A JSON value, or the members of a JSON list, which are printed only as the client takes them. */
export type Data = string | IterableIterator<string>;

export const JSON_TYPE = 'application/json; charset=utf-8';
export const WRITE_CHARACTERS = MIB;

export const success = (data: string) => `{"data":${data},"status":null}`;

export function sendJson(response: ServerResponse, status: number, text: string, more?: OutgoingHttpHeaders): void {
  response.writeHead(status, { 'Content-Type': JSON_TYPE, 'Content-Length': Buffer.byteLength(text), ...more });
  response.end(text);
}

export function sendData(response: ServerResponse, data: Data): void {
  if (typeof data === 'string') sendJson(response, 200, success(data));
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
    yield `{"data":[${first}`;
    for (const member of rest) yield `,${member}`;
    yield '],"status":null}';
  }
  response.writeHead(200, { 'Content-Type': JSON_TYPE });
  // It fails when the client has left, and then nobody is there to tell.
  pipeline(Readable.from(parts(), { highWaterMark: 1 }), response).catch(() => {});
}

/** Aborts when the client stops waiting for its answer. */
export function departureOf(response: ServerResponse): AbortSignal {
  if (response.destroyed) return AbortSignal.abort();
  const controller = new AbortController();
  response.once('close', () => response.writableEnded || controller.abort());
  return controller.signal;
}

/** Resolves once the socket has taken the bytes, whose buffer may then be used again, or the signal aborts. */
export function writeInTurn(response: ServerResponse, bytes: Buffer, signal: AbortSignal): Promise<void> {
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
