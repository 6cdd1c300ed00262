import type { Page } from '../../api/answers.ts';
import { type Call, Caller } from './caller.ts';
import { ENDPOINTS, type PlainOperationId, PREFIX } from './endpoints.ts';
import { integrationMethods } from './integrations.ts';
import { Requester } from './requester.ts';
import { readSettings } from './settings.ts';
import type { CallOptions, Client, ClientOptions } from './types.ts';
import { segment } from './url-parts.ts';

/** A client of one service. It connects on first use, shares nothing with other clients, and needs no closing. */
export function createClient(options: ClientOptions = {}): Client {
  const settings = readSettings(options);
  const requester = new Requester(settings);
  const caller = new Caller(requester, settings.retryForMs);
  const methods = Object.keys(ENDPOINTS).map((id) => [id, methodFor(id as PlainOperationId, caller)]);
  return {
    ...Object.fromEntries(methods),
    ...integrationMethods(requester, settings),
    url: requester.url,
    getHealth: (given?: CallOptions) => caller.call({ method: 'GET', path: '/health/ready', options: { ...given } }),
  };
}

function methodFor(operation: PlainOperationId, caller: Caller) {
  const [method, route] = ENDPOINTS[operation].split(' ') as [string, string];
  const [beforeId = '', afterId] = (PREFIX + route).split(/:\w+/);

  return (...args: unknown[]): Promise<unknown> => {
    let path = beforeId;
    if (afterId !== undefined) {
      try {
        path += segment(args.shift(), 'an id') + afterId;
      } catch (error) {
        return Promise.reject(error);
      }
    }
    const body = method === 'GET' ? undefined : (args.shift() ?? {});
    const call = { operation, method, path, body, options: args[0] ?? {} } as Call;
    const answer = caller.call(call);
    return body ? answer : Object.assign(answer, { [Symbol.asyncIterator]: () => items(answer, call, caller) });
  };
}

async function* items(first: Promise<unknown>, call: Call, caller: Caller): AsyncGenerator<unknown> {
  let page = (await first) as Page<unknown>;
  yield* page.items;
  while (page.nextCursor !== null) {
    page = (await caller.call({ ...call, options: { ...call.options, cursor: page.nextCursor } })) as Page<unknown>;
    yield* page.items;
  }
}
