import type { IncomingMessage } from 'node:http';
import type { App } from '../../app/index.ts';
import { fileTooLarge } from '../../app/uploads.ts';
import { Refusal } from '../../common/errors.ts';
import { MAX_FILE_BYTES } from '../../common/limits.ts';
import { assertNotEncoded, brokenOff } from '../body.ts';
import { isForm } from '../form.ts';
import type { Handlers } from '../mount.ts';
import { departureOf, writeInTurn } from '../send.ts';

/** Whatever its type says, a browser must save a file, and never show or run it on this origin. */
const DOWNLOAD_HEADERS = {
  'X-Content-Type-Options': 'nosniff',
  'Content-Security-Policy': "default-src 'none'; sandbox",
  'Cache-Control': 'private, no-cache',
};

export function fileHandlers(app: App): Pick<Handlers, 'uploadFile' | 'downloadFile'> {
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
        const departure = departureOf(response);
        for await (const chunk of chunks(departure)) await writeInTurn(response, chunk, departure);
      }
      response.end();
      return undefined;
    },
  };
}

async function* bytesOf(request: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* request.iterator({ destroyOnReturn: false });
  } catch {
    throw brokenOff();
  }
}
