/** Calls the hosts that its config lists, and no others. */
import { type Client, ExactNumber, stringifyJson } from 'shiftline/client';
import { type TaskContext, TaskFailure } from 'shiftline/consumer';
import { defineSender, durationMs, period } from 'shiftline/host';
import { z } from 'zod';
import { checked, json, refusal } from './common.ts';
import { AllowList, hostEntry } from './http/allow-list.ts';
import { answerOf } from './http/answer.ts';
import { inDoubt, isAmbiguousRedirect, isIdempotent, neverConnected, wasTurnedAway } from './http/outcome.ts';

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

const texts = z.record(
  z.string(),
  z.union([z.string(), z.number(), z.boolean(), z.instanceof(ExactNumber)]).transform(String),
);
const request = z
  .strictObject({
    url: z.string().refine(URL.canParse, 'must be a whole URL, such as "https://api.example.com/orders"'),
    method: z
      .string()
      .toUpperCase()
      .pipe(z.enum(['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS']))
      .optional(),
    query: texts.default({}),
    headers: texts.default({}),
    json,
    text: z.string().optional(),
    accept: z.array(z.int()).default([]),
  })
  .refine(({ json, text }) => json === undefined || text === undefined, 'takes json or text, and not both')
  .transform((input) => {
    const hasBody = input.json !== undefined || input.text !== undefined;
    return { ...input, method: input.method ?? (hasBody ? 'POST' : 'GET') };
  });

type Input = z.output<typeof request>;

interface Attempt {
  taskId: string;
  signal: AbortSignal;
  /** `call` keeps it up to date, for whoever catches its error. */
  mayHaveTakenEffect: boolean;
}

async function call(input: Input, allowed: AllowList, attempt: Attempt) {
  const { taskId, signal } = attempt;
  let url = new URL(input.url);
  for (const [name, value] of Object.entries(input.query)) url.searchParams.append(name, value);
  let body = input.json === undefined ? input.text : stringifyJson(input.json);
  let method: string = input.method;
  let ownHeaders = input.headers;

  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects += 1) {
    const usual = {
      'idempotency-key': taskId,
      ...(body && input.json !== undefined && { 'content-type': 'application/json' }),
    };
    const headers = [usual, ownHeaders, allowed.headersFor(url)];
    const outgoing = requestOf(url, { method, body: body ?? null, signal }, headers);
    const response = await fetch(outgoing).catch((error) => {
      attempt.mayHaveTakenEffect ||= !neverConnected(error.cause);
      throw error;
    });
    const { status } = response;
    attempt.mayHaveTakenEffect ||= !wasTurnedAway(status, method);
    const isFollowed =
      REDIRECTS.includes(status) && !input.accept.includes(status) && !isAmbiguousRedirect(status, method);
    const location = isFollowed && response.headers.get('location');
    if (!location) return answerOf(response, method, input.accept, allowed.credentials);
    await response.body?.cancel();
    const next = new URL(location, url);
    // They may hold credentials that were meant for the first host.
    if (next.origin !== url.origin) ownHeaders = {};
    // Browsers do this at a 301 and a 302 too, where the GET might only look like success.
    if (status === 303) [method, body] = ['GET', undefined];
    url = next;
  }
  throw refusal('TOO_MANY_REDIRECTS', 'invalid', `The request was redirected more than ${MAX_REDIRECTS} times.`);
}

/** Later headers win. */
function requestOf(url: URL, init: RequestInit, layers: Record<string, string>[]): Request {
  if (init.body !== null && /^(GET|HEAD)$/.test(init.method ?? '')) {
    throw refusal('INVALID_INPUT', 'invalid', `A ${init.method} request cannot have a body.`);
  }
  const headers = new Headers();
  for (const [name, value] of layers.flatMap((layer) => Object.entries(layer))) {
    try {
      headers.set(name, value);
    } catch {
      // The platform's message would quote the value.
      throw refusal(
        'INVALID_INPUT',
        'invalid',
        `The header ${JSON.stringify(name)} has a character that HTTP forbids.`,
      );
    }
  }
  return new Request(url, { ...init, headers, redirect: 'manual' });
}

/** Throws for an attempt that timed out or was cancelled on the queue. A later attempt may be right behind it. */
async function assertStillWanted(client: Client, { taskId, attempt, signal }: TaskContext): Promise<void> {
  await client.heartbeatTask({ taskId, attempt }, { signal }).catch((error) => {
    // A pipeline can end and be purged while its last notification is still on the queue.
    if (error.code !== 'NOT_FOUND') throw error;
  });
}

function failureOf(error: unknown, origin: string): TaskFailure {
  if (error instanceof TaskFailure) return error;
  const { message, code } = Object((error as Error).cause ?? error);
  return new TaskFailure(`The request to ${origin} failed: ${message || code}.`, { code: 'UNREACHABLE' });
}

export const sender = defineSender({
  options: z.strictObject({ hosts: z.array(hostEntry).min(1), timeout: period('1ms').default('30s') }),
  open({ hosts, timeout }, { client }) {
    const allowed = new AllowList(hosts);
    async function run(input: Input, context: TaskContext) {
      const { taskId } = context;
      const { origin } = new URL(input.url);
      const hasOwnKey = Object.keys(input.headers).some((name) => /^idempotency-key$/i.test(name));
      const isRepeatable = isIdempotent(input.method) || hasOwnKey || allowed.isIdempotent(origin);
      if (!isRepeatable) await assertStillWanted(client, context);

      const deadline = AbortSignal.timeout(durationMs(timeout));
      const signal = AbortSignal.any([context.signal, deadline]);
      const attempt = { taskId, signal, mayHaveTakenEffect: false };
      try {
        return await call(input, allowed, attempt);
      } catch (error) {
        const failure = deadline.aborted
          ? new TaskFailure(`${origin} did not answer within ${timeout}.`, { code: 'TIMEOUT' })
          : failureOf(error, origin);
        throw attempt.mayHaveTakenEffect ? inDoubt(failure, input.method, isRepeatable) : failure;
      }
    }
    return { handlers: { request: checked(request, run) } };
  },
});
