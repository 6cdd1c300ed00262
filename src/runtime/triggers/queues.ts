/** Queue triggers. A message is acknowledged once its pipelines are committed, and parked if one is refused. */

import { setTimeout as sleep } from 'node:timers/promises';
import { readJson } from '../../api/read-json.ts';
import { coalesce } from '../../background/coalesce.ts';
import { logFailure } from '../../background/loop.ts';
import type { Broker, Delivery } from '../../broker/index.ts';
import { REPLAY_HEADER } from '../../broker/parking-format.ts';
import { Refusal } from '../../common/model/errors.ts';
import { readTraceContext } from '../../common/tracing/trace-context.ts';
import { withDecoded } from '../../delivery/content-encoding.ts';
import { messageFiring } from '../../rules/triggers.ts';
import { describeFailure } from '../../store/database/index.ts';
import { findPlanTriggers } from '../../store/plans/triggers.ts';
import { startTriggered, type TriggerContext } from './start.ts';

const PREFETCH = 100;
const PAUSE_MS = 500;
/** On a parked message: the plans that took it, and that a replay must not start again. */
const STARTED_HEADER = 'shiftline-started-plans';

/** An outage, or a deprecation that came between the look-up and the start. */
const isTransient = (error: unknown) =>
  error instanceof Refusal
    ? ['UNAVAILABLE', 'PLAN_DEPRECATED'].includes(error.code)
    : describeFailure(error)?.kind === 'unavailable';

export class QueueTriggers {
  private readonly consumers = new Map<string, ReturnType<Broker['consume']>>();

  constructor(
    private readonly context: TriggerContext,
    private readonly broker: Broker,
  ) {}

  /** Consumes these queues, and no others. */
  async follow(queues: string[]): Promise<void> {
    for (const queue of queues.filter((each) => !this.consumers.has(each))) {
      const consumer = this.broker.consume(queue, PREFETCH, (delivery) => void this.handle(queue, delivery));
      this.consumers.set(queue, consumer);
    }
    const wanted = new Set(queues);
    const unwanted = [...this.consumers].filter(([queue]) => !wanted.has(queue));
    for (const [queue] of unwanted) this.consumers.delete(queue);
    await Promise.all(unwanted.map(([, consumer]) => consumer.stop()));
  }

  /** A message is held through an outage: a quorum queue would count each return, and drop it in the end. */
  private async handle(queue: string, delivery: Delivery): Promise<void> {
    const consumer = this.consumers.get(queue);
    const noted = delivery.headers?.[STARTED_HEADER];
    const started = new Set<unknown>(Array.isArray(noted) ? noted : []);
    while (consumer && this.consumers.get(queue) === consumer) {
      try {
        if (await this.start(queue, delivery, started)) return delivery.ack();
      } catch (error) {
        if (!isTransient(error)) return this.park(queue, delivery, error, started);
      }
      await sleep(PAUSE_MS);
    }
    delivery.requeue();
  }

  /** False where no plan wants the queue any more. It adds to `started`. */
  private async start(queue: string, delivery: Delivery, started: Set<unknown>): Promise<boolean> {
    const plans = await this.plansOf(null, queue);
    if (plans.length === 0) return false;
    const { headers, redelivered } = delivery;
    const trace = readTraceContext(headers);
    // A replay that was cut short may be repeated.
    const messageId = delivery.messageId || headers?.[REPLAY_HEADER]?.toString();
    const outcomes = await withDecoded(delivery, ({ body, problem }) => {
      if (problem) throw problem;
      const firing = { ...messageFiring(queue, readJson(body), messageId), trace, isRetaken: redelivered };
      const start = async ({ planName }: { planName: string }) => {
        if (!started.has(planName)) await startTriggered(this.context, planName, firing);
        started.add(planName);
      };
      return Promise.allSettled(plans.map(start));
    });
    const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
    if (errors.length > 0) throw errors.find(isTransient) ?? errors[0];
    return true;
  }

  /** Messages that arrive together share one query. It starts after they have all arrived, so it misses no new plan. */
  private readonly plansOf = coalesce((_: null[], queue) => findPlanTriggers(this.context.database, 'queue', [queue]));

  private park(queue: string, delivery: Delivery, error: unknown, started: Set<unknown>): Promise<void> {
    const { logger } = this.context;
    if (!(error instanceof Refusal)) logFailure(logger, 'starting a plan from a queue', error, { queue });
    const { code, message } = error instanceof Refusal ? error : { code: 'INTERNAL', message: 'See the log.' };
    logger.warn('Parked a message that was to start a plan', { queue, code });
    const headers = started.size > 0 ? { [STARTED_HEADER]: [...started] } : {};
    return delivery.park(`${code}: ${message} (from the queue ${queue})`, headers);
  }
}
