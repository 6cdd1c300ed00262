/** Cron triggers, on the kit's clock. */
import type { Pipeline } from '../../engine/model.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { nextTick } from '../../plan/cron.ts';
import type { CronTrigger } from '../../plan/schema.ts';
import { tickFiring } from '../../rules/triggers.ts';
import { Agenda } from './memory/agenda.ts';
import type { MemoryService } from './memory-service.ts';

interface Schedule {
  key: string;
  plan: CompiledPlan;
  trigger: CronTrigger;
  lastRun?: { pipeline: Pipeline };
}

export class Schedules {
  private readonly ticks = new Agenda<Schedule>();

  constructor(
    private readonly service: MemoryService,
    private readonly onSkip: (lastRun: Pipeline) => void,
  ) {}

  follow(plan: CompiledPlan): void {
    for (const [index, { cron, ...trigger }] of (plan.definition.triggers ?? []).entries()) {
      if (cron !== undefined) this.awaitTick({ key: `${plan.id} ${index}`, plan, trigger: { ...trigger, cron } });
    }
  }

  get nextTickAt(): number | undefined {
    return this.ticks.nextDueAt;
  }

  /** Fires the earliest tick whose time has come, and returns whether there was one. Its run is added to `started`. */
  fireNextDue(started: Set<string>): boolean {
    const { service } = this;
    const schedule = this.ticks.takeDue(service.now);
    if (!schedule) return false;
    this.awaitTick(schedule);
    const { key, plan, trigger, lastRun } = schedule;
    const firing = tickFiring(trigger, `${key} ${service.now}`, lastRun?.pipeline);
    if (firing) {
      schedule.lastRun = service.record(service.startTriggered(plan, firing));
      started.add(schedule.lastRun.pipeline.id);
    } else if (lastRun) this.onSkip(lastRun.pipeline);
    return true;
  }

  private awaitTick(schedule: Schedule): void {
    this.ticks.set(schedule.key, nextTick(schedule.trigger, this.service.now), schedule);
  }
}
