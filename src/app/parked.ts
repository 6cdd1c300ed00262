import { isUtf8 } from 'node:buffer';
import type { ParkedAnswer, ParkedSelection, RemovalAnswer } from '../api/routes/parked.ts';
import type { ParkedMessage } from '../broker/parking-format.ts';
import type { JsonObject } from '../common/json/exact.ts';
import { MAX_BODY_BYTES } from '../common/model/limits.ts';
import { isoTime } from '../common/time/duration.ts';
import { MIB } from '../common/time/units.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { Reservation } from '../runtime/request-memory.ts';
import type { Call, UseCases } from './call.ts';
import type { Reads } from './reads.ts';

const MAX_PAGE_BYTES = 4 * MIB;

export function parkedUseCases({ broker, logger }: Sources, reads: Reads) {
  /** `handle` resolves to why a message must stay, if it must. */
  async function remove(
    { body: { ids, queueName }, origin }: Call<ParkedSelection>,
    logMessage: string,
    handle: (message: ParkedMessage) => Promise<string | undefined> | undefined,
  ): Promise<string> {
    const unfound = new Set(ids);
    const removed = new Set<string>();
    const failures: RemovalAnswer['failures'] = [];
    const unread = await broker?.parked.visit(async (message) => {
      const { id } = message;
      // A replica that died while it renewed a message has left two copies.
      if (removed.has(id)) return 'remove';
      if (ids && unfound.size === 0) return 'stop';
      if (ids ? !unfound.delete(id) : message.queueName !== queueName) return 'keep';
      const reason = await handle(message);
      if (reason) failures.push({ id, reason });
      else removed.add(id);
      return reason ? 'keep' : 'remove';
    });
    for (const id of unfound) failures.push({ id, reason: 'it was not found' });
    logger.info(logMessage, { actor: origin.actor.name, count: removed.size });
    return JSON.stringify({ count: removed.size, failures, unread: unread ?? 0 } satisfies RemovalAnswer);
  }

  return {
    // It takes no turn among the reads, which a pass over a long queue would hold up.
    async listParked({ query: { cursor = '', id, queueName, limit, reveal }, connection }) {
      const page = new FirstById(limit, reads.maxPageBytes ?? MAX_PAGE_BYTES);
      const unread = await broker?.parked.visit(async (message) => {
        const isWanted = (id ?? message.id) === message.id && (!queueName || queueName === message.queueName);
        if (isWanted && message.id > cursor) page.add(message.id, () => parkedText(message, reveal));
        return message.id === id || connection.isClosed() ? 'stop' : 'keep';
      });
      const items = page.items.map(({ text }) => text).join();
      new Reservation(connection.memory).require(items.length, 'read');
      return `{"items":[${items}],"nextCursor":${JSON.stringify(page.nextCursor)},"unread":${unread ?? 0}}`;
    },
    replayParked: (call) => remove(call, 'Replayed parked messages', (message) => broker?.parked.replay(message)),
    discardParked: (call) => remove(call, 'Discarded parked messages', () => undefined),
  } satisfies Partial<UseCases>;
}

/** Keeps the items with the lowest ids that fit on a page, and at least one. A queue gives them in no fixed order. */
class FirstById {
  readonly items: { id: string; text: string }[] = [];
  private bytes = 0;
  private firstLeftOut: string | undefined;

  constructor(
    private readonly limit: number,
    private readonly maxBytes: number,
  ) {}

  get nextCursor(): string | null {
    return (this.firstLeftOut && this.items.at(-1)?.id) ?? null;
  }

  add(id: string, print: () => string): void {
    const { items } = this;
    if (this.firstLeftOut !== undefined && id >= this.firstLeftOut) return;
    const before = items.findLastIndex((item) => item.id <= id);
    if (items[before]?.id === id) return;
    const text = print();
    items.splice(before + 1, 0, { id, text });
    this.bytes += Buffer.byteLength(text);
    while (items.length > this.limit || (items.length > 1 && this.bytes > this.maxBytes)) {
      const last = items.pop() as (typeof items)[number];
      this.bytes -= Buffer.byteLength(last.text);
      this.firstLeftOut = last.id;
    }
  }
}

function parkedText(parked: ParkedMessage, reveal = false): string {
  const { id, queueName, reason, parkedAt, body } = parked;
  return JSON.stringify({
    id,
    source: 'broker',
    queueName,
    reason,
    parkedAt: parkedAt === null ? null : isoTime(parkedAt),
    bytes: body.length,
    message: reveal ? revealed(parked) : null,
  } satisfies ParkedAnswer);
}

function revealed({ body, headers, properties, droppedHeaders }: ParkedMessage): ParkedAnswer['message'] {
  const shown = body.subarray(0, MAX_BODY_BYTES);
  const bodyEncoding = isUtf8(shown) && !shown.includes(0) ? 'utf8' : 'base64';
  return {
    body: shown.toString(bodyEncoding),
    bodyEncoding,
    isTruncated: shown.length < body.length,
    headers: headers as JsonObject,
    properties: properties as JsonObject,
    droppedHeaders,
  };
}
