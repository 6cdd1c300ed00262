/** Turns each route into a method, which picks the idempotency key, joins a batch if it can, retries and waits. */
import type { Page } from '../../api/answers.ts';
import { own } from '../../common/json/exact.ts';
import { isAtRest, type Phase } from '../../common/model/statuses.ts';
import { randomToken } from '../../common/random.ts';
import { activeTraceContext } from '../../common/tracing/span-context.ts';
import { Batcher } from './batcher.ts';
import { encodeJson } from './encode.ts';
import { BATCH_OPS, ENDPOINTS, PREFIX, queryText, segment } from './endpoints.ts';
import { integrationMethods } from './integrations.ts';
import { Requester } from './requester.ts';
import { pause, retrying, WAIT_STEP_MS, Wait } from './retry.ts';
import { readSettings } from './settings.ts';
import type { CallOptions, Client, ClientOptions } from './types.ts';

/** A larger command gains nothing from a batch, and would delay the others in it. */
const MAX_BATCHED_CHARACTERS = 100_000;

/** A call option that lets the service leave out the answer's `data`. The consumer needs only to know it succeeded. */
export const BRIEF = Symbol.for('shiftline.brief');

type Fields = Record<string, unknown>;

interface Call {
  operation: string;
  method: string;
  /** The path, which may hold `:id`. */
  route: string;
  id?: unknown;
  body?: Fields;
  options: CallOptions & Fields;
}

/** A client of one service. It connects on first use, shares nothing with other clients, and needs no closing. */
export function createClient(options: ClientOptions = {}): Client {
  const settings = readSettings(options);
  const requester = new Requester(settings);
  const batcher = new Batcher(requester);
  const keyPrefix = `${randomToken()}-`;
  let keysMade = 0;

  function methodFor(operation: string, endpoint: string) {
    const [method, path] = endpoint.split(' ') as [string, string];
    const route = PREFIX + path;
    return (...args: unknown[]): Promise<unknown> => {
      const id = path.includes(':id') ? args.shift() : undefined;
      const body = method === 'GET' ? undefined : (args.shift() ?? {});
      const call = { operation, method, route, id, body, options: args[0] ?? {} } as Call;
      const answer = perform(call);
      return body ? answer : Object.assign(answer, { [Symbol.asyncIterator]: () => allItems(answer, call) });
    };
  }

  async function* allItems(firstPage: Promise<unknown>, call: Call): AsyncGenerator<unknown> {
    let page = (await firstPage) as Page<unknown>;
    yield* page.items;
    while (page.nextCursor !== null) {
      page = (await perform({ ...call, options: { ...call.options, cursor: page.nextCursor } })) as Page<unknown>;
      yield* page.items;
    }
  }

  async function perform(call: Call): Promise<unknown> {
    const { options } = call;
    const send = senderFor(call);
    if (options.wait === undefined) return retrying(send, options, settings);

    const wait = new Wait(String(options.wait));
    for (;;) {
      const answer = (await retrying(() => send(wait.next()), options, settings)) as { phase?: Phase } | null;
      if (!answer?.phase || isAtRest(answer.phase) || wait.isOver) return answer;
      await pause(WAIT_STEP_MS, options.signal);
    }
  }

  /** Encodes the body at once, so that every retry sends the same, even if the caller changes its objects. */
  function senderFor(call: Call): (wait?: string) => Promise<unknown> {
    const { operation, method, route } = call;
    const { signal, retryFor: _retryFor, idempotencyKey: givenKey, ...query } = call.options;
    const path = route.replace(':id', () => segment(call.id, 'an id'));
    const op = own<string>(BATCH_OPS, operation);
    const idempotencyKey = givenKey ?? (needsKey(call, op) ? keyPrefix + keysMade++ : undefined);
    const body = call.body && encodeJson(call.body);
    const trace = activeTraceContext();
    const sendToRoute = (wait?: string) => {
      const request = { method, path: path + queryText({ ...query, wait }), body, idempotencyKey, trace, signal };
      return requester.send({ ...request, wait: wait ?? (call.body?.wait as string | undefined) });
    };
    if (!op || !body) return sendToRoute;

    // A batch's answers have no `planDefinition`, and a call must give the same answer whichever way it was sent.
    const sendAlone = async (wait?: string) => {
      const { planDefinition: _planDefinition, ...answer } = (await sendToRoute(wait)) as Fields;
      return answer;
    };
    // A batch takes no query but `wait`. And a signal that ended a shared wait would end it for the other calls too.
    const hasOwnQuery = Object.keys(query).some((name) => query[name] !== undefined && (name !== 'wait' || signal));
    if (hasOwnQuery || body.length > MAX_BATCHED_CHARACTERS || !body.startsWith('{"')) return sendAlone;

    const key = idempotencyKey === undefined ? '' : `,"idempotencyKey":${JSON.stringify(idempotencyKey)}`;
    // A batch mixes the calls of many traces, so each command names its own.
    const end = trace ? `,${JSON.stringify(trace).slice(1)}` : '}';
    const text = `${body.slice(0, -1)},"op":"${op}"${key}${end}`;
    const isBrief = BRIEF in call.options;
    return (wait) => batcher.send({ text, wait, signal, isBrief, sendAlone });
  }

  const methods = Object.entries(ENDPOINTS).map(([operation, endpoint]) => [operation, methodFor(operation, endpoint)]);
  return {
    ...Object.fromEntries(methods),
    ...integrationMethods(requester, settings),
    url: requester.url,
    getHealth: (given?: CallOptions) =>
      perform({ operation: 'getHealth', method: 'GET', route: '/health/ready', options: { ...given } }),
  };
}

/** The service already recognises a repeated report by its `taskId`, and a repeated init by its `correlationId`. */
function needsKey({ operation, body }: Call, op: string | undefined): boolean {
  if (!body || operation === 'pollTasks') return false;
  return op === undefined || !(body.taskId || body.correlationId);
}
