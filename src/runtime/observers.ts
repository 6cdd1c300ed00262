/** What the runtime tells those who watch it. `src/telemetry` has both; either is absent while it is off. */
import type { SendTracer } from '../delivery/tracing.ts';
import type { Draft } from '../engine/draft.ts';
import type { Pipeline } from '../engine/model.ts';
import type { AnyCommand } from './commands/job.ts';
import type { Answer, Origin } from './types.ts';

export interface CommitObserver {
  batchCommitted(commands: number, durationMs: number): void;
  /** `before` is undefined for a new pipeline. */
  committed(draft: Draft, before: Pipeline | undefined): void;
}

export type Submit = (origin: Origin) => Promise<Answer>;

export interface WorkTracer extends SendTracer {
  /** Calls `submit` at once, with the origin that the command is to have. */
  command(command: AnyCommand, origin: Origin, submit: Submit): Promise<Answer>;
  ended(pipeline: Pipeline): void;
}

export interface Observers {
  metrics: CommitObserver | undefined;
  tracing: WorkTracer | undefined;
}
