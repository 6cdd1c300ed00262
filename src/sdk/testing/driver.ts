/**
 * Keeps the in-memory service moving: outbox messages, handlers and the clock, which stands still while a handler runs.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Pipeline } from '../../engine/model.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { nextTick } from '../../plan/cron.ts';
import type { CronTrigger } from '../../plan/trigger-schema.ts';
import { tickFiring } from '../../rules/triggers.ts';
import type { Dispatcher } from '../consumer/dispatcher.ts';
import { Agenda } from './memory/agenda.ts';
import { MemoryService, type MemoryServiceOptions } from './memory-service.ts';
import { Workers } from './workers.ts';

/** A handler that calls the kit must not wait for the kit to be idle, which includes waiting for itself. */
const insideHandlerOf = new AsyncLocalStorage<Driver>();

export class Driver {
  readonly service: MemoryService;
  readonly workers: Workers;
  readonly schedules: Schedules;
  private busy = 0;
  private steps = 0;
  private crash: { error: unknown } | undefined;
  private readonly waiters: (() => void)[] = [];

  constructor(
    dispatcher: Dispatcher,
    private readonly maxSteps: number,
    options: MemoryServiceOptions,
  ) {
    this.service = new MemoryService({
      ...options,
      onCommit: ({ changedTasks, pipeline }) => {
        for (const task of changedTasks.values()) this.workers.noticeChange(task);
        this.countStep(pipeline);
      },
    });
    this.workers = new Workers(this.service, dispatcher);
    this.schedules = new Schedules(this.service, (lastRun) => this.countStep(lastRun));
  }

  /** Does all that is due now, and starts the handlers that it calls for. */
  pump(): void {
    try {
      if (!this.crash) this.startWork();
    } catch (error) {
      this.crash = { error };
    }
    if (this.busy === 0 || this.crash) for (const wake of this.waiters.splice(0)) wake();
  }

  /** Waits until nothing more can happen without time passing. */
  settle(): Promise<void> {
    return this.skipAhead(() => true);
  }

  /**
   * Moves the clock from one due time to the next, until `isDone` or until nothing is due by `limit`. Schedules never
   * run out, so without a limit their ticks, and the runs that they start, are no reason to move the clock further.
   */
  async skipAhead(isDone: () => boolean, limit = Infinity): Promise<void> {
    const { service, schedules } = this;
    if (insideHandlerOf.getStore() === this) return this.pump();
    this.steps = 0;
    const ticked = new Set<string>();
    for (;;) {
      this.pump();
      while (this.busy > 0 && !this.crash) await new Promise<void>((wake) => this.waiters.push(wake));
      if (this.crash) throw this.crash.error;
      // Ticks fire last, so that a run which ends at the time of a tick does not overlap with it.
      if (schedules.fireNextDue(ticked)) continue;
      const dueAt = service.nextDueAt ?? Infinity;
      const stopAt = Math.min(dueAt, schedules.nextTickAt ?? Infinity);
      if (isDone() || stopAt > limit || Math.min(dueAt, limit) === Infinity) return;
      if (limit === Infinity && ticked.size > 0 && !service.hasDueApartFrom(ticked)) return;
      service.now = Math.max(service.now, stopAt);
    }
  }

  /** An endless plan never yields to the event loop, so a test runner's own timeout could not stop it. */
  private countStep({ planName, state }: Pipeline): void {
    if (++this.steps <= this.maxSteps) return;
    this.steps = 0;
    const place = `plan "${planName}" is in ${state}`;
    throw new Error(`Still busy after ${this.maxSteps} steps: ${place}. If it does end, raise \`maxSteps\`.`);
  }

  private startWork(): void {
    do this.service.deliverAll();
    while (this.service.fireNextDue());

    const released = this.service.takeReleased();
    this.busy += released.length;
    for (const task of released) {
      void insideHandlerOf
        .run(this, () => this.workers.work(task, () => this.pump()))
        .catch((error) => {
          this.crash = { error };
        })
        .then(() => {
          this.busy -= 1;
          this.pump();
        });
    }
  }
}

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
    const firing = tickFiring(plan.name, trigger, `${key} ${service.now}`, lastRun?.pipeline);
    if (firing) {
      schedule.lastRun = service.record((service.run(firing).pipeline as Pipeline).id);
      started.add(schedule.lastRun.pipeline.id);
    } else if (lastRun) this.onSkip(lastRun.pipeline);
    return true;
  }

  private awaitTick(schedule: Schedule): void {
    this.ticks.set(schedule.key, nextTick(schedule.trigger, this.service.now), schedule);
  }
}
