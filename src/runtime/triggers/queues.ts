/** Queue triggers. A message is acknowledged once its pipelines are committed, and parked if one is refused. */

import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { readJson } from '../../api/read-json.ts';
import { logFailure } from '../../background/log-failure.ts';
import type { Broker, Delivery } from '../../broker/index.ts';
import { Refusal } from '../../common/errors.ts';
import { isJsonObject } from '../../common/json.ts';
import { readTraceContext } from '../../common/trace-context.ts';
import { describeFailure } from '../../store/database/index.ts';
import { findPlanTriggers, type PlanTrigger } from '../../store/plans/triggers.ts';
import { startOnce, type TriggerParts } from './start-once.ts';

const PREFETCH = 100;
const PAUSE_MS = 500;

/** An outage, or a deprecation that came between the look-up and the start. */
const isPassing = (error: unknown) =>
  error instanceof Refusal
    ? ['UNAVAILABLE', 'PLAN_DEPRECATED'].includes(error.code)
    : describeFailure(error)?.kind === 'unavailable';

export class QueueTriggers {
  private readonly consumers = new Map<string, ReturnType<Broker['consume']>>();
  private readonly lookUps = new Map<string, Promise<PlanTrigger[]>>();

  constructor(
    private readonly parts: TriggerParts,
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
    while (consumer && this.consumers.get(queue) === consumer) {
      try {
        if (await this.start(queue, delivery)) return delivery.ack();
      } catch (error) {
        if (!isPassing(error)) return this.park(queue, delivery, error);
      }
      await sleep(PAUSE_MS);
    }
    delivery.giveBack();
  }

  /** False where no plan wants the queue any more. */
  private async start(queue: string, { body, messageId, headers }: Delivery): Promise<boolean> {
    const plans = await this.plansOf(queue);
    if (plans.length === 0) return false;
    const params = readJson(body);
    if (!isJsonObject(params)) throw new Refusal('BAD_REQUEST', 'The body must be a JSON object, to be the params.');
    const once = messageId ? `${queue}\n${messageId}` : undefined;
    const trace = readTraceContext(headers);
    const outcomes = await Promise.allSettled(
      plans.map(({ planName }) => startOnce(this.parts, { kind: 'queue', planName, params, once, trace })),
    );
    const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
    if (errors.length > 0) throw errors.find(isPassing) ?? errors[0];
    return true;
  }

  /** Messages that arrive together share one look-up, which begins after the last of them. */
  private plansOf(queue: string): Promise<PlanTrigger[]> {
    const lookUp =
      this.lookUps.get(queue) ??
      nextTurn().then(() => {
        this.lookUps.delete(queue);
        return findPlanTriggers(this.parts.database, 'queue', [queue]);
      });
    this.lookUps.set(queue, lookUp);
    return lookUp;
  }

  private park(queue: string, delivery: Delivery, error: unknown): Promise<void> {
    const { logger } = this.parts;
    if (!(error instanceof Refusal)) logFailure(logger, 'starting a plan from a queue', error, { queue });
    const { code, message } = error instanceof Refusal ? error : { code: 'INTERNAL', message: 'See the log.' };
    logger.warn('Parked a message that was to start a plan', { queue, code });
    return delivery.park(`${code}: ${message} (from the queue ${queue})`);
  }
}
