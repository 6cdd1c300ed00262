/** How an action's tasks are delivered. A task stores its own copy, so a migration does not change it. */

import { ifGiven } from '../../common/if-given.ts';
import { INDETERMINATE } from '../../common/model/errors.ts';
import type { Failure } from '../../common/model/fields.ts';
import { durationMs } from '../../common/time/duration.ts';
import { needsBroker } from '../../plan/amqp.ts';
import type { Action } from '../../plan/schema.ts';
import type { Draft } from '../draft.ts';
import { evaluateKey, type Locals } from '../evaluate.ts';
import { isChildTask, isForeignTask, type Limit, type LimitKind, type Policy, type Task } from '../model.ts';

/** The nine delays add up to over eight minutes, so that a deploy or a short outage does not fail a pipeline. */
const DEFAULT_RETRY = { maxAttempts: 10, delayMs: 1000, backoff: 2, maxDelayMs: 300_000 };
const MAX_JITTER = 0.25;

/** `destination` is the queue, or the child plan, whose tasks share a limit. */
export function policyOf(draft: Draft, action: Action, destination: string, locals: Locals): Policy | undefined {
  const { retry, timeout, runTimeout, idempotent, concurrency, rate } = action;
  const amqp = needsBroker(action) ? amqpPolicyOf(action) : undefined;
  if (!(amqp || retry || timeout || runTimeout || idempotent === false || concurrency || rate)) return undefined;
  const limit = (kind: LimitKind, { key, max, per }: { key?: string; max: number; per?: string }): Limit => ({
    key: JSON.stringify([kind, destination, key === undefined ? null : evaluateKey(draft, key, locals)]),
    max,
    perMs: ifGiven(per, durationMs),
  });
  return {
    retry: retry && retryOf(retry),
    timeoutMs: ifGiven(timeout, durationMs),
    runTimeoutMs: ifGiven(runTimeout, durationMs),
    mustClaim: idempotent === false || undefined,
    concurrency: concurrency && limit('concurrency', concurrency),
    rate: rate && limit('rate', rate),
    amqp,
  };
}

function amqpPolicyOf({ format = 'task', exchange, routingKey, reply, failWhen }: Action): Policy['amqp'] {
  return { format, exchange, routingKey, reply, failWhen };
}

function retryOf(retry: NonNullable<Action['retry']>): Policy['retry'] {
  const delayMs = ifGiven(retry.delay, durationMs) ?? DEFAULT_RETRY.delayMs;
  return {
    maxAttempts: retry.maxAttempts ?? DEFAULT_RETRY.maxAttempts,
    delayMs,
    backoff: retry.backoff ?? DEFAULT_RETRY.backoff,
    // The default cap must not shorten a first delay that the plan spells out.
    maxDelayMs: ifGiven(retry.maxDelay, durationMs) ?? Math.max(delayMs, DEFAULT_RETRY.maxDelayMs),
    on: retry.on,
    except: retry.except,
    exhausted: retry.exhausted,
  };
}

/** Whether the task's action retries errors of this kind. */
export function isRetried({ policy }: Task, { code = '' }: Failure): boolean {
  const { on, except } = policy?.retry ?? {};
  return (!on || on.includes(code) || on.includes('*')) && !except?.includes(code);
}

/** Its service may have done the work, and may do it again, so only a plan that names the error's code has it retried. */
export function isUnsafeToRepeat(task: Task, { code = '', category }: Failure): boolean {
  const mayHaveRun = code === 'TIMEOUT' || category === INDETERMINATE;
  return mayHaveRun && isForeignTask(task) && !task.policy?.retry?.on?.includes(code);
}

export const withJitter = (delayMs: number, random: number) => Math.round(delayMs * (1 + random * MAX_JITTER));

/** The wait before the next attempt, or undefined where there is to be none. */
export function retryDelayMs(task: Task, random: number): number | undefined {
  if (isChildTask(task) || task.policy?.mustClaim) return undefined;
  const { maxAttempts, delayMs, backoff, maxDelayMs } = task.policy?.retry ?? DEFAULT_RETRY;
  const attempts = task.attempt - (task.forgivenAttempts ?? 0);
  if (attempts >= maxAttempts) return undefined;
  const grown = delayMs === 0 ? 0 : Math.min(maxDelayMs, delayMs * backoff ** (attempts - 1));
  return withJitter(grown, random);
}

/** When an open attempt times out, if it was released or sent a heartbeat at `now`. */
export function attemptDueAt(policy: Policy | undefined, now: number, startedAt?: number): number | undefined {
  const silentUntil = now + (policy?.timeoutMs ?? Infinity);
  const runsUntil = (startedAt ?? Infinity) + (policy?.runTimeoutMs ?? Infinity);
  return earliest(silentUntil, runsUntil);
}

/** Undefined if all of the times are absent or infinite. */
export function earliest(first = Infinity, second = Infinity): number | undefined {
  const time = Math.min(first, second);
  return Number.isFinite(time) ? time : undefined;
}
