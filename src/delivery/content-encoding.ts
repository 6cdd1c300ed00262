/** Undoes a message's `contentEncoding`. Clients also put a charset or `binary` there, which mean no compression. */

import { isUtf8 } from 'node:buffer';
import type { Transform } from 'node:stream';
import { createBrotliDecompress, createInflateRaw, createUnzip } from 'node:zlib';
import type { Delivery } from '../broker/index.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_BODY_BYTES } from '../common/model/limits.ts';
import { Semaphore } from '../common/semaphore.ts';
import { quote } from '../common/text/suggest.ts';
import { KIB } from '../common/time/units.ts';

/** The subscriber counts only compressed bytes. So a body that grows past this keeps its turn until it has been used. */
const SMALL_BYTES = 16 * KIB;
const turns = new Semaphore(4);

const PLAIN = /^(|identity|binary|[78]bit|utf-?8|(us-)?ascii)$/;
const COMPRESSIONS = /^(x-)?(gzip|deflate|zlib|br)$/;
const OPENING_BRACE = 0x7b;

export interface Decoded {
  /** Past the size limit it is cut short, and `readJson` refuses it. With a `problem`, it is what could be read. */
  body: Buffer;
  problem?: Refusal;
}

export async function withDecoded<T>(
  { body, contentEncoding = '' }: Pick<Delivery, 'body' | 'contentEncoding'>,
  use: (decoded: Decoded) => Promise<T>,
): Promise<T> {
  if (PLAIN.test(contentEncoding)) return use({ body });
  // Spring writes "gzip:UTF-8" or "gzip, UTF-8".
  const labels = contentEncoding.toLowerCase().split(/[\s,:]+/);
  const compression = labels.find((label) => COMPRESSIONS.test(label));
  const charset = labels.find((label) => label !== compression && !PLAIN.test(label));
  if (!compression) return use(inUtf8({ body }, charset));
  const { used } = await turns.run(async () => {
    const decoded = inUtf8(await decompress(body, compression), charset);
    const used = use(decoded);
    if (decoded.body.length > SMALL_BYTES) await used;
    return { used };
  });
  return used;
}

function decompressorFor(compression: string, [first = 0, second = 0]: Buffer): Transform {
  if (compression.endsWith('br')) return createBrotliDecompress();
  // .NET and PHP leave the zlib header out of what they call deflate.
  const hasZlibHeader = (first & 0x0f) === 8 && ((first << 8) | second) % 31 === 0;
  return compression.endsWith('deflate') && !hasZlibHeader ? createInflateRaw() : createUnzip();
}

/** Works on Node's thread pool, and stops at the size limit. */
async function decompress(body: Buffer, compression: string): Promise<Decoded> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of decompressorFor(compression, body).end(body)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BODY_BYTES) break;
    }
    return { body: Buffer.concat(chunks) };
  } catch (error) {
    // It is only labelled as compressed.
    if (body[0] === OPENING_BRACE) return { body };
    const message = `The body is not valid ${compression}: ${(error as Error).message}.`;
    return { body: Buffer.concat(chunks), problem: new Refusal('BAD_REQUEST', message) };
  }
}

/** A body that reads as UTF-8 is taken as that, whatever its label says. JSON in UTF-16 has NUL bytes. */
function inUtf8(decoded: Decoded, charset: string | undefined): Decoded {
  const { body, problem } = decoded;
  if (!charset || problem || body.length > MAX_BODY_BYTES || (isUtf8(body) && !body.includes(0))) return decoded;
  try {
    return { body: Buffer.from(new TextDecoder(charset, { fatal: true }).decode(body)) };
  } catch {
    const message = `The body cannot be read as ${quote(charset)}. Send UTF-8, plain or with gzip, deflate or br.`;
    return { body, problem: new Refusal('BAD_REQUEST', message) };
  }
}
