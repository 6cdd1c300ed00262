/** The protocols of services that know nothing of Shiftline: what each is sent, and what its answers mean. */

import type { Outgoing } from '../broker/types.ts';
import { ExactNumber, isJsonObject, type Json, memberOf, stringifyJson } from '../common/json/exact.ts';
import { INDETERMINATE, Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import type { ServiceAnswer } from '../engine/commands.ts';
import type { ForeignFormat } from '../plan/amqp.ts';

interface Request {
  input: Json;
  addressName: string | null;
  correlationId: string;
  wantsReply: boolean;
}

export type Outcome = Pick<ServiceAnswer, 'result' | 'error' | 'isPartial'>;

interface Protocol {
  encode(request: Request): Pick<Outgoing, 'body' | 'contentEncoding'> & Partial<Pick<Outgoing, 'headers'>>;
  /** Throws a refusal for what is no answer in this protocol. */
  decode(answer: Json): Outcome;
}

const json: Protocol = {
  encode: ({ input }) => ({ body: stringifyJson(input) }),
  decode: (result) => ({ result }),
};

/** Protocol 2, as `as_task_v2` in celery/app/amqp.py writes it, and results as celery/backends/rpc.py sends them. */
const celery: Protocol = {
  encode({ input, addressName, correlationId: id, wantsReply }) {
    const [args, kwargs] = isJsonObject(input) ? [[], input] : [Array.isArray(input) ? input : [input], {}];
    return {
      body: stringifyJson([args, kwargs, { callbacks: null, errbacks: null, chain: null, chord: null }]),
      contentEncoding: 'utf-8',
      headers: { lang: 'py', task: addressName ?? '', id, root_id: id, ignore_result: !wantsReply },
    };
  },
  decode(answer) {
    const [status, result = null] = [memberOf(answer, 'status'), memberOf(answer, 'result')];
    if (typeof status !== 'string') throw new Refusal('BAD_REQUEST', "The body has no `status`, as Celery's have.");
    if (status === 'SUCCESS') return { result };
    // Any other state, a task's own included, is followed by one of these three.
    return status === 'FAILURE' || status === 'REVOKED'
      ? { error: celeryFailure(result, status) }
      : { isPartial: true };
  },
};

/** The worker raises these for a task whose process has died or been killed, at any point of its work. */
const INTERRUPTIONS = ['WorkerLostError', 'TimeLimitExceeded', 'Terminated'];

function celeryFailure(exception: Json, status: string): Failure {
  const [type, args = []] = [memberOf(exception, 'exc_type'), memberOf(exception, 'exc_message')];
  const code = typeof type === 'string' ? type : status;
  const text = (Array.isArray(args) ? args : [args]).map(textOf).join(', ');
  const wasInterrupted = INTERRUPTIONS.includes(code) || (status === 'REVOKED' && text === 'terminated');
  return { message: text || code, code, category: wasInterrupted ? INDETERMINATE : undefined, details: exception };
}

/** As `ServerRMQ` in @nestjs/microservices reads requests, and as its `ClientRMQ` reads answers. */
const nestjs: Protocol = {
  encode: ({ input: data, addressName: pattern, correlationId, wantsReply }) => ({
    body: stringifyJson({ pattern, data, id: wantsReply ? correlationId : undefined }),
  }),
  decode(packet) {
    const [err, response, isDisposed] = ['err', 'response', 'isDisposed'].map((key) => memberOf(packet, key));
    if (err) return { error: nestFailure(err) };
    // A custom serializer may send the bare value.
    if (err === undefined && response === undefined && isDisposed === undefined) return { result: packet };
    return isDisposed ? { result: response } : { result: response, isPartial: true };
  },
};

function nestFailure(err: Json): Failure {
  const [message = err, code] = [memberOf(err, 'message'), memberOf(err, 'code')];
  const hasCode = typeof code === 'string' || typeof code === 'number' || code instanceof ExactNumber;
  return { message: textOf(message), code: hasCode ? textOf(code) : 'RpcException', details: err };
}

const textOf = (value: Json) => (typeof value === 'string' ? value : stringifyJson(value));

export const PROTOCOLS: Record<ForeignFormat, Protocol> = { json, celery, nestjs };
