/** A multipart form as params: a file part is stored, a text part is a string, and a repeated name is a list. */

import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import busboy from 'busboy';
import { bodyTooLarge } from '../api/read-json.ts';
import type { Uploads } from '../app/files.ts';
import type { Json, JsonObject } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_BODY_BYTES, MAX_FILES_AT_ONCE } from '../common/model/limits.ts';
import { assertNotEncoded, incompleteBody } from './body.ts';

const MAX_FIELDS = 1000;

type Part = [name: string, value: Json | Promise<Json | undefined>];

const malformed = (cause: string) => new Refusal('BAD_REQUEST', `The multipart form cannot be read: ${cause}.`);

export const isForm = ({ headers }: IncomingMessage) => /^multipart\/form-data\b/i.test(headers['content-type'] ?? '');

export async function readForm(request: IncomingMessage, uploads: Uploads): Promise<JsonObject> {
  assertNotEncoded(request);
  const parser = parserFor(request);
  const parts: Part[] = [];
  try {
    await new Promise((resolve, reject) => {
      let textBytes = 0;
      const add = (name: string | undefined, value: Part[1]) => {
        parts.push([name ?? '', value]);
        if (!name) reject(malformed('a part has no name'));
      };
      parser.on('field', (name, value, { valueTruncated }) => {
        if (value === undefined) return reject(malformed('a text part has an unknown charset'));
        textBytes += Buffer.byteLength(value);
        if (valueTruncated || textBytes > MAX_BODY_BYTES) reject(bodyTooLarge());
        else add(name, value);
      });
      parser.on('file', (name, stream, info) => {
        // The parser emits the same error, and it is handled there.
        stream.on('error', () => {});
        const stored = storePart(uploads, stream, info);
        stored.catch(reject);
        add(name, stored);
      });
      const message = `A form may have ${MAX_FILES_AT_ONCE} files and ${MAX_FIELDS} text parts.`;
      for (const limit of ['filesLimit', 'fieldsLimit'])
        parser.on(limit, () => reject(new Refusal('TOO_LARGE', message)));
      parser.on('error', (error: Error) => reject(malformed(error.message)));
      parser.on('close', resolve);
      if (request.destroyed) reject(incompleteBody());
      request.on('error', () => reject(incompleteBody())).pipe(parser);
    });
  } finally {
    // The rest is thrown away, so that a client that is still sending gets to read its answer.
    request.unpipe(parser).resume();
    parser.destroy();
    await Promise.allSettled(parts.map(([, value]) => value));
  }
  return paramsOf(parts);
}

function parserFor({ headers }: IncomingMessage) {
  const limits = { files: MAX_FILES_AT_ONCE, fields: MAX_FIELDS, fieldSize: MAX_BODY_BYTES };
  try {
    return busboy({ headers, limits, defParamCharset: 'utf8' });
  } catch {
    throw malformed('its Content-Type has no boundary. Let your HTTP client set that header');
  }
}

/** A browser sends an empty part without a file name for a file input that was left empty. */
async function storePart(uploads: Uploads, stream: Readable, { filename, mimeType }: busboy.FileInfo) {
  const file = await uploads.store(stream, filename || undefined, mimeType);
  return filename || file.size > 0 ? file : undefined;
}

async function paramsOf(parts: Part[]): Promise<JsonObject> {
  const byName = new Map<string, Json[]>();
  for (const [name, pending] of parts) {
    const value = await pending;
    if (value !== undefined) byName.set(name, [...(byName.get(name) ?? []), value]);
  }
  return Object.fromEntries(
    [...byName].map(([name, values]) => [name, values.length > 1 ? values : (values[0] as Json)]),
  );
}
