/** The whole service at a glance, and one plan's states. */

import type { OverviewAnswer, QueueAnswer, StatsAnswer } from '../../api/insight.ts';
import type { QueueState } from '../../broker/index.ts';
import { PARKED_QUEUE } from '../../broker/names.ts';
import { publicId } from '../../common/model/ids.ts';
import { hasEnded } from '../../common/model/statuses.ts';
import { isoTime } from '../../common/time/duration.ts';
import { isExchangeLane } from '../../plan/amqp.ts';
import { actionsOf, type CompiledPlan, inlinePlanOf } from '../../plan/compile.ts';
import { groupBy } from '../../plan/maps.ts';
import { destinationOf, type PlanDefinition } from '../../plan/schema.ts';
import type { Queryable } from '../../store/database/index.ts';
import { countOverdueByQueue } from '../../store/outboxes/watch.ts';
import { countDeadTasks, readPlanVersions, readThroughput, readUnsent } from '../../store/queries/overview.ts';
import { awaitingPerson, byPhase, readPlaces, readPlacesOfPlan, total } from '../../store/queries/places.ts';
import { inspectQueues, type Sources } from './sources.ts';

/** Each takes a channel on the broker while it is looked at. */
const MAX_QUEUES = 200;

export async function planStats(database: Queryable, plan: CompiledPlan): Promise<StatsAnswer> {
  const places = await readPlacesOfPlan(database, plan.id);
  const byState = groupBy(places, (place) => place.state);
  const now = database.now();
  const states = [...plan.states.keys()].map((state) => {
    const here = byState.get(state) ?? [];
    const since = here.find((place) => place.firstEnteredAt !== null)?.firstEnteredAt;
    return {
      state,
      pipelines: total(here),
      phases: byPhase(here),
      oldestWaitMs: since ? Math.max(0, now - since) : null,
    };
  });
  return { planId: publicId('plan', plan.id), pipelines: total(places), phases: byPhase(places), states };
}

export async function overview({ database, broker, runtime }: Sources): Promise<OverviewAnswer> {
  const now = database.now();
  // One after another: a console that polls must not take the connections that commits need.
  const places = await readPlaces(database);
  const versions = await readPlanVersions(database);
  const minutes = await readThroughput(database, now);
  const unsent = new Map((await readUnsent(database, now)).map(({ name, count }) => [name, count]));
  const overdue = new Map((await countOverdueByQueue(database)).map(({ name, count }) => [name, count]));
  const deadTasks = await countDeadTasks(database);

  const nameOf = new Map(versions.map(({ id, name }) => [id, name]));
  const newest = new Map(versions.map(({ id, name }) => [name, id]));
  const byName = groupBy(places, ({ planId }) => nameOf.get(planId));

  const queueNames = new Set([...overdue.keys(), ...unsent.keys()]);
  const inUse = places.flatMap(({ planId, phase }) => (hasEnded(phase) ? [] : planId));
  for (const id of new Set([...inUse, ...newest.values()])) {
    for (const name of queuesOf((await runtime.plans.get(id)).definition)) queueNames.add(name);
  }
  const shown = [...queueNames].slice(0, MAX_QUEUES).sort();
  const queues = broker && (await inspectQueues(broker, [...shown, PARKED_QUEUE]));
  const parked = queues?.get(PARKED_QUEUE);
  const phases = byPhase(places);

  return {
    phases,
    plans: [...newest].map(([name, id]) => ({
      name,
      planId: publicId('plan', id),
      phases: byPhase(byName.get(name) ?? []),
    })),
    throughput: minutes.map(({ minute, ...figures }) => ({ at: isoTime(minute), ...figures })),
    attention: {
      stuck: phases.stuck,
      awaitingPerson: total(await awaitingPerson(places, runtime.plans)),
      overdue: [...overdue.values()].reduce((sum, count) => sum + count, 0),
      deadTasks,
      parked: depthOf(parked).messages,
    },
    broker: broker ? (broker.isUp && parked !== 'unreachable' ? 'up' : 'down') : 'none',
    queues: shown.map((name) => ({
      name,
      ...depthOf(queues?.get(name)),
      unsent: unsent.get(name) ?? 0,
      overdue: overdue.get(name) ?? 0,
    })),
  };
}

function depthOf(queue: QueueState | undefined): Pick<QueueAnswer, 'messages' | 'consumers'> {
  if (queue === 'missing') return { messages: 0, consumers: 0 };
  return typeof queue === 'object' ? queue : { messages: null, consumers: null };
}

function queuesOf(definition: PlanDefinition): string[] {
  const named = actionsOf(definition).flatMap((action) => {
    const inline = inlinePlanOf(action);
    const destinations = [action, action.compensate ?? []].flat().map(destinationOf);
    return [
      ...destinations.flatMap((to) => (to.kind === 'queue' ? to.queueName : [])),
      ...(inline ? queuesOf(inline) : []),
    ];
  });
  // The values of a computed name are listed in `queues`.
  return [...(definition.queues ?? []), ...named.filter((name) => isExchangeLane(name) || !name.includes('${'))];
}
