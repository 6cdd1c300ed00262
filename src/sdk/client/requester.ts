/** One request to the service: its `data`, or a `ShiftlineError`. Nothing is repeated here. */

import type { Envelope } from '../../api/answers.ts';
import type { PendingAnswer } from '../../api/routes/integrations.ts';
import { parseJson } from '../../common/json/exact.ts';
import { BODY_TOO_LARGE, MAX_BODY_BYTES, MAX_WAIT_MS } from '../../common/model/limits.ts';
import { parseDuration } from '../../common/time/duration.ts';
import { activeTraceContext } from '../../common/tracing/span-context.ts';
import type { TraceContext } from '../../common/tracing/trace-context.ts';
import { PREFIX } from './endpoints.ts';
import { errorOf, ShiftlineError } from './error.ts';
import type { Settings } from './settings.ts';
import { createTransport, type Transport } from './transport.ts';

interface Request {
  method: string;
  /** From the service's root, with its query. */
  path: string;
  body?: string | undefined;
  idempotencyKey?: string | undefined;
  trace?: TraceContext | undefined;
  /** How long the service has been asked to hold its answer. */
  wait?: string | undefined;
  signal?: AbortSignal | undefined;
}

export class Requester {
  /** Without a trailing slash. */
  readonly url: string;
  private readonly root: string;
  private readonly timeoutMs: number;
  private readonly numbers: Settings['numbers'];
  private readonly transport: Transport;
  /** A closure, so that logging this object cannot show the API key. */
  private readonly headersFor: (request: Request, more: object) => Record<string, string>;

  constructor({ url, apiKey, timeoutMs, numbers }: Settings) {
    // People paste the address with and without the API's prefix.
    this.root = url.pathname.replace(new RegExp(`(${PREFIX})?/*$`), '');
    this.url = url.origin + this.root;
    this.timeoutMs = timeoutMs;
    this.numbers = numbers;
    this.transport = createTransport(url);
    this.headersFor = ({ idempotencyKey, trace }, more) => ({
      ...more,
      ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      ...trace,
      ...(idempotencyKey !== undefined && { 'idempotency-key': idempotencyKey }),
    });
  }

  async send(request: Request): Promise<unknown> {
    let text = '';
    await this.stream(request, (part) => {
      text += part;
    });
    return this.dataIn(text);
  }

  /** Like `send`, for a file or a form. It has no timeout, since a large upload may take any time. */
  async sendBytes(request: Request, body: unknown, headers?: Record<string, string>): Promise<unknown> {
    const response = await this.open(request, body, headers);
    return this.dataIn(await response.text().catch((cause) => this.unreachable(cause, request.signal)));
  }

  /** A successful answer whose body is still to be read. */
  async open(request: Request, body?: unknown, more?: Record<string, string>) {
    const { method, path, signal } = request;
    const headers = this.headersFor(request, { ...more, ...activeTraceContext() });
    // Redirects are refused, or `fetch` would keep a copy of the whole body in order to send it again.
    const init = { method, headers, body, signal, duplex: 'half', redirect: 'error', window: null } as RequestInit;
    const response = await fetch(this.url + path, init).catch((error) =>
      this.unreachable(error.cause ?? error, signal),
    );
    if (response.status === 200) return response;
    throw this.refusal(response.status, await response.text().catch(() => ''), response.headers.get('retry-after'));
  }

  /** Hands over the text of a successful answer as it arrives. */
  async stream(request: Request, take: (text: string) => void) {
    const { method, path, body, wait, signal } = request;
    if (body !== undefined) assertFits(body);
    let refusal = '';
    const { status, retryAfter } = await this.transport({
      method,
      path: this.root + path,
      headers: this.headersFor(request, { 'content-type': 'application/json' }),
      body,
      timeoutMs: this.timeoutMs + Math.min(parseDuration(wait ?? '') ?? 0, MAX_WAIT_MS),
      signal,
      onText: (text, status) => {
        if (status === 200) take(text);
        else refusal += text;
      },
    }).catch((cause) => this.unreachable(cause, signal));
    if (status !== 200) throw this.refusal(status, refusal, retryAfter);
  }

  private dataIn(text: string): unknown {
    const envelope = this.readEnvelope(text);
    if (envelope?.status !== null) throw this.unexpectedAnswer(200);
    return envelope.data;
  }

  private unreachable(cause: Error & { code?: string }, signal: AbortSignal | undefined): never {
    signal?.throwIfAborted();
    const reason = cause.message || cause.code;
    throw new ShiftlineError('UNREACHABLE', `Cannot reach Shiftline at ${this.url}: ${reason}`, { cause });
  }

  private refusal(status: number, text: string, retryAfter: string | null | undefined): ShiftlineError {
    const envelope = this.readEnvelope(text);
    if (envelope?.status) return errorOf(envelope, Number(retryAfter) * 1000 || undefined);
    if (status !== 202 || !envelope?.data) return this.unexpectedAnswer(status);
    const details = envelope.data as PendingAnswer;
    const message = `Pipeline ${details.pipelineId} has not ended. Follow it with getPipeline, or ask explainPipeline.`;
    return new ShiftlineError('STILL_RUNNING', message, { details, pipelineId: details.pipelineId });
  }

  /** For an answer that is not Shiftline's: it came from a proxy, or from another program. */
  unexpectedAnswer(status: number): ShiftlineError {
    const message = `${this.url} answered HTTP ${status}, and not as Shiftline does. Check the URL, and any proxy.`;
    if (status === 413) return new ShiftlineError('TOO_LARGE', message);
    return new ShiftlineError('UNREACHABLE', message, { isTransient: status >= 500 || [408, 429].includes(status) });
  }

  readEnvelope(text: string): Envelope<unknown> | undefined {
    try {
      const envelope = parseJson(text, this.numbers) as unknown as Envelope<unknown>;
      const isEnvelope = envelope.status === null ? 'data' in envelope : typeof envelope.error.message === 'string';
      return isEnvelope ? envelope : undefined;
    } catch {
      return undefined;
    }
  }
}

/** The service would refuse it too, but might hang up before the whole of it was sent. */
function assertFits(body: string): void {
  if (body.length * 3 <= MAX_BODY_BYTES) return;
  if (body.length <= MAX_BODY_BYTES && new TextEncoder().encode(body).length <= MAX_BODY_BYTES) return;
  throw new ShiftlineError('TOO_LARGE', BODY_TOO_LARGE, { details: { maxBytes: MAX_BODY_BYTES } });
}
