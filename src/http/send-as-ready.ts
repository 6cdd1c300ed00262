/** A list whose members are sent as they become ready, one to a line. The whole is still one JSON envelope. */
import type { ServerResponse } from 'node:http';
import { JSON_TYPE, sendJson, WRITE_CHARACTERS } from './send.ts';

/** Each gives the function that prints it, which is called only once the client can take the text. None may reject. */
export type Forthcoming = Promise<() => string>[];

const OPENING = '{"data":[\n';
const CLOSING = '],"status":null}';

export function sendAsReady(response: ServerResponse, members: Forthcoming): void {
  const ready: (() => string)[] = [];
  let printed = 0;
  let isScheduled = false;

  function write(): void {
    isScheduled = false;
    if (response.destroyed || response.writableEnded || response.writableNeedDrain) return;
    let text = response.headersSent ? '' : OPENING;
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
    } else if (response.headersSent) response.end(text + CLOSING);
    else sendJson(response, 200, text + CLOSING);
  }

  // A tick later, so that all that one commit answers goes into one write.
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
