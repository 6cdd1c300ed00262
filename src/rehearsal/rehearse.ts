/** Tries a draft on a plan's stored pipelines. It only reads, a page at a time, and lets other requests in. */

import type { RehearsalAnswer } from '../api/acts.ts';
import { publicId } from '../common/model/ids.ts';
import { UNDER_WAY } from '../common/model/statuses.ts';
import type { Semaphore } from '../common/semaphore.ts';
import { TimeSlice } from '../common/time/time-slice.ts';
import type { History } from '../engine/history.ts';
import type { Pipeline } from '../engine/model.ts';
import { isUnderWay } from '../engine/phase.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Queryable } from '../store/database/index.ts';
import { readHistories } from '../store/pipelines/histories.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';
import { listPipelines } from '../store/queries/pipelines.ts';
import { obstacleToTakeover } from './dry-run.ts';
import { replay, type Trial } from './replay.ts';
import { migrationsIn } from './script.ts';

const PAGE = 100;
/** How long it runs before yielding. Another request may wait this long at each of its many asynchronous steps. */
const MAX_TURN_MS = 0.25;
const MAX_LISTED = 10_000;

export class Rehearsal {
  /** Whether any pipeline was tried with its sensitive values hidden. */
  hasHidden = false;
  private readonly report: Omit<RehearsalAnswer, 'warnings'> = {
    replayed: 0,
    inconclusive: 0,
    diverged: [],
    divergedCount: 0,
    stranded: [],
    strandedCount: 0,
  };
  private readonly versions = new Map<string, CompiledPlan>();
  private readonly trial: Trial;
  private readonly slice = new TimeSlice(MAX_TURN_MS);

  constructor(
    private readonly database: Queryable,
    private readonly plans: PlanCatalog,
    trial: Omit<Trial, 'planById'>,
    private readonly maySeeSensitive: boolean,
  ) {
    this.trial = { ...trial, planById: (id) => this.versions.get(id) as CompiledPlan };
  }

  /** Replays the newest `limit` pipelines, and tries to take over every live one. */
  async run(limit: number, signal: AbortSignal, semaphore: Semaphore) {
    let cursor: string | undefined;
    do cursor = await semaphore.run(async () => (signal.aborted ? undefined : this.runPage(limit, cursor)));
    while (cursor !== undefined);
    return this.report;
  }

  /** Returns the cursor of the next page. */
  private async runPage(limit: number, cursor: string | undefined): Promise<string | undefined> {
    const left = limit - this.report.replayed;
    const readAt = this.database.now();
    const request = { limit: left > 0 ? Math.min(left, PAGE) : PAGE, cursor };
    const filter = { planName: this.trial.draft.name, phases: left > 0 ? undefined : UNDER_WAY };
    const page = await listPipelines(this.database, filter, request);
    if (left > 0)
      for await (const history of readHistories(this.database, page.items, readAt)) await this.replay(history);
    for (const pipeline of page.items.filter(isUnderWay)) await this.takeOver(pipeline);
    return page.nextCursor ?? undefined;
  }

  private async replay(history: History | undefined): Promise<void> {
    const { report } = this;
    report.replayed += 1;
    if (!history) {
      report.inconclusive += 1;
      return;
    }
    const earlier = migrationsIn(history.journal).map(({ fromPlanId }) => fromPlanId);
    for (const id of [...earlier, history.pipeline.planId]) await this.version(id);

    const { pipeline } = history;
    const steps = this.hides(pipeline)
      ? replay({ ...history, pipeline: redactedPipeline(pipeline) }, this.trial, redactorOf(pipeline))
      : replay(history, this.trial);
    const verdict = await this.slice.run(steps);
    if (verdict === 'inconclusive') report.inconclusive += 1;
    else if (verdict !== 'same' && report.divergedCount++ < MAX_LISTED) {
      report.diverged.push({ pipelineId: publicId('pipeline', pipeline.id), ...verdict });
    }
  }

  private async takeOver(pipeline: Pipeline): Promise<void> {
    if (this.slice.isOver) await this.slice.next();
    const seen = this.hides(pipeline) ? redactedPipeline(pipeline) : pipeline;
    const obstacle = obstacleToTakeover(seen, await this.version(pipeline.planId), this.trial, this.database.now());
    if (!obstacle || this.report.strandedCount++ >= MAX_LISTED) return;
    const { code, message } = obstacle;
    this.report.stranded.push({ pipelineId: publicId('pipeline', pipeline.id), state: pipeline.state, code, message });
  }

  private hides({ secrets }: Pipeline): boolean {
    const hides = secrets !== undefined && !this.maySeeSensitive;
    this.hasHidden ||= hides;
    return hides;
  }

  private async version(id: string): Promise<CompiledPlan> {
    const plan = this.versions.get(id) ?? (await this.plans.get(id));
    this.versions.set(id, plan);
    return plan;
  }
}

/**
 * What a rehearsal sees if its caller may not read sensitive values. A draft plan's guards and schemas could otherwise
 * test guesses at them, and the report would tell which were right.
 */
function redactedPipeline(pipeline: Pipeline): Pipeline {
  const { params, results, output, error, problem, secrets } = pipeline;
  const redactor = redactorOf(pipeline);
  return {
    ...pipeline,
    params: redactor.params(params),
    results: redactor.results(results, 'current'),
    output: output === undefined ? undefined : redactor.output(output),
    error: redactor.failure(error),
    problem: redactor.failure(problem),
    signals: pipeline.signals?.map((signal) => ({ ...signal, payload: redactor.payload(signal.name, signal.payload) })),
    // With the remembered texts, a message that quotes a guess would come back redacted where the guess is right.
    secrets: secrets && { marks: secrets.marks, tracksOriginsSince: 0 },
  };
}
