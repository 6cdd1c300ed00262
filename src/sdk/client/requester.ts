/** One request to the service: its `data`, or a `ShiftlineError`. Nothing is repeated here. */
import type { Envelope } from '../../api/answers.ts';
import { parseDuration } from '../../common/duration.ts';
import { parseJson } from '../../common/json.ts';
import { MAX_BODY_BYTES } from '../../common/limits.ts';
import { PREFIX } from './endpoints.ts';
import { errorOf, ShiftlineError } from './error.ts';
import type { Settings } from './settings.ts';
import { createTransport, type Transport } from './transport.ts';

export interface Request {
  method: string;
  /** From the service's root, with its query. */
  path: string;
  body?: string | undefined;
  idempotencyKey?: string | undefined;
  /** How long the service has been asked to hold its answer. */
  wait?: string | undefined;
  signal?: AbortSignal | undefined;
}

const LONGEST_WAIT_MS = 3_600_000;

export class Requester {
  /** Without a trailing slash. */
  readonly url: string;
  readonly #root: string;
  readonly #headers: Record<string, string>;
  readonly #timeoutMs: number;
  readonly #transport: Transport;

  constructor({ url, apiKey, timeoutMs }: Settings) {
    // People paste the address with and without the API's prefix.
    this.#root = url.pathname.replace(new RegExp(`(${PREFIX})?/*$`), '');
    this.url = url.origin + this.#root;
    this.#headers = { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) };
    this.#timeoutMs = timeoutMs;
    this.#transport = createTransport(url);
  }

  async send(request: Request): Promise<unknown> {
    let text = '';
    await this.stream(request, (part) => {
      text += part;
    });
    const envelope = readEnvelope(text);
    if (envelope?.status !== null) throw this.foreignAnswer(200);
    return envelope.data;
  }

  /** Hands over the text of a successful answer as it arrives. */
  async stream({ method, path, body, idempotencyKey, wait, signal }: Request, take: (text: string) => void) {
    if (body !== undefined) assertFits(body);
    let refusal = '';
    const { status, retryAfter } = await this.#transport({
      method,
      path: this.#root + path,
      headers: idempotencyKey === undefined ? this.#headers : { ...this.#headers, 'idempotency-key': idempotencyKey },
      body,
      timeoutMs: this.#timeoutMs + Math.min(parseDuration(wait ?? '') ?? 0, LONGEST_WAIT_MS),
      signal,
      onText: (text, status) => {
        if (status === 200) take(text);
        else refusal += text;
      },
    }).catch((cause) => {
      signal?.throwIfAborted();
      const reason = cause.message || cause.code;
      throw new ShiftlineError('UNREACHABLE', `Cannot reach Shiftline at ${this.url}: ${reason}`, { cause });
    });
    if (status === 200) return;
    const envelope = readEnvelope(refusal);
    if (!envelope?.status) throw this.foreignAnswer(status);
    throw errorOf(envelope, Number(retryAfter) * 1000 || undefined);
  }

  /** From a proxy, or from another program altogether. */
  foreignAnswer(status: number): ShiftlineError {
    const message = `${this.url} answered HTTP ${status}, and not as Shiftline does. Check the URL, and any proxy.`;
    if (status === 413) return new ShiftlineError('TOO_LARGE', message);
    return new ShiftlineError('UNREACHABLE', message, { isTransient: status >= 500 || [408, 429].includes(status) });
  }
}

export function readEnvelope(text: string): Envelope<unknown> | undefined {
  try {
    const envelope = parseJson(text, 'value') as unknown as Envelope<unknown>;
    const isEnvelope = envelope.status === null ? 'data' in envelope : typeof envelope.error.message === 'string';
    return isEnvelope ? envelope : undefined;
  } catch {
    return undefined;
  }
}

/** The service would refuse it too, but might hang up before the whole of it was sent. */
function assertFits(body: string): void {
  if (body.length * 3 <= MAX_BODY_BYTES) return;
  if (body.length <= MAX_BODY_BYTES && new TextEncoder().encode(body).length <= MAX_BODY_BYTES) return;
  const message = `The body is larger than ${MAX_BODY_BYTES / 1024 / 1024} MiB. Send a reference to large data instead.`;
  throw new ShiftlineError('TOO_LARGE', message, { details: { maxBytes: MAX_BODY_BYTES } });
}
