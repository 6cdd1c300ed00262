/** What starts plans without a caller: events, schedules and queues. */

import { Loop } from '../../background/loop.ts';
import type { Broker } from '../../broker/index.ts';
import { readAgenda } from '../../store/plans/triggers.ts';
import { Events } from './events.ts';
import { QueueTriggers } from './queues.ts';
import type { TriggerParts } from './start-once.ts';
import { fireDueTicks } from './ticks.ts';

const AGENDA_MS = 1000;
/** A due tick that this replica could not take is being leased by another. */
const LEAST_PAUSE_MS = 20;

export function startTriggers(parts: TriggerParts, broker: Broker | undefined) {
  const events = new Events(parts, broker);
  const queues = broker && new QueueTriggers(parts, broker);
  let hasWarned = false;

  const agenda: Loop = new Loop('following triggers', parts.logger, AGENDA_MS, async () => {
    const { queues: names, dueAt } = await readAgenda(parts.database);
    await queues?.follow(names);
    if (!queues && names.length > 0 && !hasWarned) {
      hasWarned = true;
      parts.logger.warn('Queue triggers start nothing until AMQP_URL is set', { queues: names });
    }
    if (dueAt === null) return;
    if (dueAt <= Date.now()) await fireDueTicks(parts);
    agenda.runBy(Math.max(dueAt, Date.now() + LEAST_PAUSE_MS));
  });

  return {
    events,
    async stop(): Promise<void> {
      await Promise.all([agenda.stop(), events.stop()]);
      await queues?.follow([]);
    },
  };
}
