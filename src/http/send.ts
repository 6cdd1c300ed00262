/** Answers are built as JSON text, so that stored JSON goes out without being parsed. */
import type { OutgoingHttpHeaders } from 'node:http';
import type { Response } from 'express';
import { KIB } from '../common/time/units.ts';
import { SMALL_ANSWER_BYTES } from '../runtime/load-shedder.ts';
import type { RequestMemory } from '../runtime/request-memory.ts';

export const JSON_TYPE = 'application/json; charset=utf-8';
/** A socket shows progress only as a write ends, so a long answer is written in pieces. See `dropStalledReaders`. */
const WRITE_BYTES = 128 * KIB;

export const success = (data: string) => `{"data":${data},"status":null}`;

/** Set for the routes of the route table. The others give only small or shared answers. */
const memoryOf = (response: Response): RequestMemory | undefined => response.locals.memory;

export function sendJson(response: Response, status: number, text: string, more?: OutgoingHttpHeaders): void {
  const length = Buffer.byteLength(text);
  response.writeHead(status, { 'Content-Type': JSON_TYPE, 'Content-Length': length, ...more });
  // The kernel takes a small answer at once, unless it must wait behind another on a pipelined connection.
  if (length <= SMALL_ANSWER_BYTES && response.socket) return void response.end(text);
  const memory = memoryOf(response);
  memory?.countAnswer(length - memory.answerBytes);
  void writeAndWait(response, Buffer.from(text)).then((isTaken) => isTaken && response.end());
}

export function sendData(response: Response, data: string): void {
  sendJson(response, 200, success(data));
}

export const isClosed = (response: Response): boolean => response.destroyed || response.req.socket.destroyed;

/** Calls `listener` once the answer has been sent, or the connection has ended. Returns the function that cancels it. */
export function whenClosed(response: Response, listener: () => void): () => void {
  // An answer that waits behind another on a pipelined connection is not told when that connection ends.
  const emitters = response.socket ? [response] : [response, response.req.socket.setMaxListeners(0)];
  function cancel(): void {
    for (const emitter of emitters) emitter.off('close', close);
  }
  function close(): void {
    cancel();
    listener();
  }
  if (isClosed(response)) listener();
  else for (const emitter of emitters) emitter.on('close', close);
  return cancel;
}

/** Aborts when the connection ends before it has taken the whole answer. */
export function disconnectSignal(response: Response): AbortSignal {
  const controller = new AbortController();
  whenClosed(response, () => response.writableEnded || controller.abort());
  return controller.signal;
}

/** True once the socket has taken the bytes, whose buffer may then be used again. False if the connection ends first. */
export function writeAndWait(response: Response, bytes: Buffer): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = whenClosed(response, () => resolve(false));
    function writeFrom(start: number): void {
      if (isClosed(response)) return;
      if (start < bytes.length) {
        response.write(bytes.subarray(start, start + WRITE_BYTES), (error) => error || writeFrom(start + WRITE_BYTES));
        return;
      }
      cancel();
      resolve(true);
    }
    writeFrom(0);
  });
}
