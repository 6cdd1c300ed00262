/** The routes that need more than their use case, because their body or answer is a stream or is not JSON. */

import { setMaxListeners } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { readJson } from '../api/read-json.ts';
import { routes } from '../api/routes.ts';
import { requireMayCall } from '../app/access.ts';
import type { Outcome } from '../app/batch-outcomes.ts';
import { fileTooLarge, type Uploads } from '../app/files.ts';
import type { App } from '../app/index.ts';
import { isJsonObject, type JsonObject, stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_FILE_BYTES } from '../common/model/limits.ts';
import { SMALL_ANSWER_BYTES } from '../runtime/load-shedder.ts';
import type { Access } from './access.ts';
import { assertNotEncoded, incompleteBody, readBody } from './body.ts';
import type { Failures } from './failures.ts';
import { isForm, readForm } from './form.ts';
import type { Handlers, RouteDependencies } from './mount.ts';
import { JSON_TYPE, sendJson, success, whenClosed, writeAndWait } from './send.ts';

const HEARTBEAT_MS = 15_000;
/** `X-Accel-Buffering` asks nginx, and proxies that follow it, to pass each line on at once. */
const BATCH_HEADERS = { 'Content-Type': JSON_TYPE, 'X-Accel-Buffering': 'no' };
const FEED_HEADERS = { 'Content-Type': 'text/event-stream', 'Cache-Control': 'no-store', 'X-Accel-Buffering': 'no' };
/** Whatever its type says, a browser must save a file, and never show or run it on this origin. */
const DOWNLOAD_HEADERS = {
  'X-Content-Type-Options': 'nosniff',
  'Content-Security-Policy': "default-src 'none'; sandbox",
  'Cache-Control': 'private, no-cache',
};

export function createHandlers(app: App, dependencies: RouteDependencies, stopping: AbortSignal): Handlers {
  const { access, failures } = dependencies;
  return {
    // A use case that takes JSON and gives JSON is its own handler.
    ...app,
    ...fileHandlers(app),
    batch: batchHandler(app, failures),
    runPlan: runHandler(app),
    readFeed: feedHandler(app, access, stopping),
    receiveWebhook(call, request) {
      const headers = Object.fromEntries(Object.entries(request.headers).map(([name, text]) => [name, String(text)]));
      const readBytes = () => readBody(request, call.connection.memory, true);
      return app.receiveWebhook({ ...call, body: { headers, readBytes } });
    },
    async callMcp(call, _request, response) {
      const { serveMcp } = await import('./mcp.ts');
      await serveMcp(await app.callMcp(call), call.sent, response, failures);
    },
  };
}

function batchHandler(app: App, failures: Failures): Handlers['batch'] {
  return async (call, request, response) => {
    const envelope = (outcome: Outcome, index: number) =>
      'error' in outcome
        ? stringifyJson(failures.envelope(outcome.error, request, call.body.commands[index]))
        : success(outcome.text);
    // In a stream each answer has a line of its own. The whole is still one JSON envelope.
    const isStream = call.query.stream === 'true';
    let printed = 0;

    for await (const { members, isLast } of await app.batch(call)) {
      let text = response.headersSent ? '' : `{"data":[${isStream ? '\n' : ''}`;
      for (const { index, outcome } of members) {
        const member = envelope(outcome, index);
        text += (printed++ === 0 ? '' : ',') + (isStream ? `{"index":${index},${member.slice(1)}\n` : member);
      }
      if (isLast) text += '],"status":null}';
      if (isLast && !response.headersSent) return void sendJson(response, 200, text);
      if (!response.headersSent) response.writeHead(200, BATCH_HEADERS);
      if (isLast && text.length <= SMALL_ANSWER_BYTES) return void response.end(text);
      if (!(await writeAndWait(response, Buffer.from(text)))) return;
    }
    response.end();
  };
}

function runHandler(app: App): Handlers['runPlan'] {
  return async (call, request, response) => {
    const body = isForm(request)
      ? { readForm: (uploads: Uploads) => readForm(request, uploads) }
      : { readJson: async () => paramsIn(await readBody(request, call.connection.memory, true)) };
    const { pipelineId, outcome } = await app.runPlan({ ...call, body });
    const headers = { 'Shiftline-Pipeline-Id': pipelineId };
    if (typeof outcome === 'string') sendJson(response, 200, success(outcome), headers);
    else sendJson(response, 202, success(JSON.stringify(outcome)), { ...headers, Location: outcome.statusUrl });
  };
}

function paramsIn(bytes: Buffer): JsonObject {
  const params = bytes.length === 0 ? {} : readJson(bytes);
  if (isJsonObject(params)) return params;
  throw new Refusal('BAD_REQUEST', 'The body is the params, and must be a JSON object.');
}

function fileHandlers(app: App): Pick<Handlers, 'uploadFile' | 'downloadFile'> {
  return {
    async uploadFile(call, request) {
      const { 'content-length': length, 'content-type': type } = request.headers;
      if (Number(length) > MAX_FILE_BYTES) throw fileTooLarge();
      assertNotEncoded(request);
      if (isForm(request)) {
        throw new Refusal('BAD_REQUEST', 'Send the bytes themselves, as `curl --data-binary` does, and not a form.');
      }
      try {
        return await app.uploadFile({ ...call, body: { bytes: bytesOf(request), contentType: type || undefined } });
      } finally {
        // The rest is thrown away, so that a client that is still sending gets to read its answer.
        request.resume();
      }
    },

    async downloadFile(call, request, response) {
      const { name, contentType, size, chunks } = await app.downloadFile(call);
      response.attachment(name);
      response.writeHead(200, { ...DOWNLOAD_HEADERS, 'Content-Type': contentType, 'Content-Length': size });
      if (request.method !== 'HEAD') {
        for await (const chunk of chunks()) if (!(await writeAndWait(response, chunk))) return;
      }
      response.end();
    },
  };
}

async function* bytesOf(request: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* request.iterator({ destroyOnReturn: false });
  } catch {
    throw incompleteBody();
  }
}

/**
 * Gives a reader the id to resume from, without a transaction. npm's `eventsource` ignores an id that comes without
 * data, so an `EventSource`, known by its `Accept` header, also gets an empty named event, which `onmessage` does not
 * see. Other readers do not get that event, as they may take every `data:` line for a transaction.
 */
function bookmark(id: string, accept = ''): string {
  const event = accept.includes(FEED_HEADERS['Content-Type']) ? 'event: bookmark\ndata:\n' : '';
  return `id: ${id}\n${event}\n`;
}

function feedHandler(app: App, access: Access, stopping: AbortSignal): Handlers['readFeed'] {
  setMaxListeners(0, stopping);

  return async (call, request, response) => {
    const after = String(request.headers['last-event-id'] ?? '') || call.query.after;
    const feed = await app.readFeed({ ...call, query: { after } });
    const sendBookmark = () => response.write(bookmark(feed.lastId(), request.headers.accept));
    response.writeHead(200, FEED_HEADERS);
    sendBookmark();

    const ending = new AbortController();
    const { signal } = ending;
    const end = () => ending.abort();
    whenClosed(response, end);
    stopping.addEventListener('abort', end);
    if (stopping.aborted || request.method === 'HEAD') end();
    // A reader that is behind is cut off, rather than waited for. Its last whole event tells it where to resume.
    let isWriting = false;
    signal.addEventListener('abort', () => isWriting && response.destroy());
    const heartbeat = setInterval(async () => {
      try {
        // The caller's token may have expired since it connected.
        requireMayCall(await access.identify(request.headers), routes.readFeed);
        if (!signal.aborted && !isWriting) sendBookmark();
      } catch {
        end();
      }
    }, HEARTBEAT_MS);
    try {
      for await (const bytes of feed.follow(signal)) {
        if (signal.aborted) break;
        isWriting = true;
        await writeAndWait(response, bytes);
        isWriting = false;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      end();
      clearInterval(heartbeat);
      stopping.removeEventListener('abort', end);
    }
    response.end();
  };
}
