import { type Json, parseJson } from 'shiftline/client';
import { TaskFailure } from 'shiftline/consumer';
import { refusal } from '../common.ts';
import { LARGEST_RESULT, LARGEST_RESULT_BYTES } from '../limits.ts';

const EXCERPT = 1000;
const CATEGORIES: Record<number, string> = {
  400: 'invalid',
  401: 'forbidden',
  403: 'forbidden',
  404: 'not_found',
  409: 'conflict',
  422: 'invalid',
};

/** The task's result, or its failure. Messages leave out the path and query, which may hold secrets. */
export async function answerOf(response: Response, method: string, accepted: number[], credentials: string[]) {
  const { status } = response;
  const call = `${method} ${new URL(response.url).origin}`;
  const bytes = await bytesOf(response);
  if (!response.ok && !accepted.includes(status)) {
    const given = decoderFor(response, false).decode(bytes);
    const shown = credentials.reduce((text, credential) => text.replaceAll(credential, '[redacted]'), given);
    throw new TaskFailure(`${call} answered ${status}.`, {
      code: `HTTP_${status}`,
      category: CATEGORIES[status],
      details: { status, body: shown.slice(0, EXCERPT) },
      retryable: status >= 500 || status === 408 || status === 429,
    });
  }
  if (bytes.length > LARGEST_RESULT_BYTES)
    throw refusal('TOO_LARGE', 'invalid', `${call} answered with more than ${LARGEST_RESULT}.`);
  const headers = Object.fromEntries([...response.headers].filter(([name]) => name !== 'set-cookie'));
  const text = textOf(response, bytes);
  if (text === undefined) return { status, headers, body: null, bodyBase64: bytes.toString('base64') };
  let body: Json = text;
  try {
    if (/[/+]json\b/i.test(headers['content-type'] ?? '')) body = text === '' ? null : parseJson(text);
  } catch {
    throw refusal('INVALID_RESPONSE', 'invalid', `${call} answered ${status} with malformed JSON.`);
  }
  return { status, headers, body };
}

/** Stops reading once it is past the limit. */
async function bytesOf(response: Response) {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > LARGEST_RESULT_BYTES) break;
  }
  return Buffer.concat(chunks);
}

/** Gives nothing where decoding would replace some of the bytes. */
function textOf(response: Response, bytes: Buffer): string | undefined {
  try {
    return decoderFor(response, true).decode(bytes);
  } catch {
    return undefined;
  }
}

/** Servers name charsets that do not exist. The request has had its effect by now, and must not be repeated for that. */
function decoderFor({ headers }: Response, fatal: boolean) {
  try {
    return new TextDecoder(/charset="?([\w-]+)/i.exec(headers.get('content-type') ?? '')?.[1], { fatal });
  } catch {
    return new TextDecoder('utf-8', { fatal });
  }
}
