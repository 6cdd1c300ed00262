/** How two replays of one visit differ, in words. */

import type { RehearsalAnswer } from '../api/acts.ts';
import type { Failure } from '../common/model/fields.ts';
import { quote } from '../common/text/suggest.ts';
import type { Pipeline } from '../engine/model.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Player } from './player.ts';

export type Divergence = Pick<RehearsalAnswer['diverged'][number], 'was' | 'wouldBe' | 'message'>;
type Transition = Divergence['was'];

const BY: Record<string, string> = {
  shift: 'on a shift',
  done: 'when its tasks were done',
  failed: 'when a task had failed',
  timer: 'on a timer',
  signal: 'on a signal',
  force: 'by force',
};

/**
 * A replay does not track where values came from, so the whole error is searched. That confirms no guess at a secret:
 * unless the caller may read them, the secrets were redacted before the replay.
 */
function redacted(error: Failure | undefined, ...pipelines: Pipeline[]): Failure | undefined {
  if (!error) return undefined;
  const hide = (text: string) => pipelines.reduce((left, pipeline) => redactorOf(pipeline).report(left), text);
  return { message: hide(error.message), code: error.code && hide(error.code) };
}

function outcomeOf(player: Player, sequence: number, stored: Pipeline): [Transition, end: string | undefined] {
  const { pipeline, state, problem } = player;
  const transaction = player.transactions[sequence];
  const hasEnded = !transaction || (pipeline.sequence === sequence + 1 && state.isFinal);
  const phase = hasEnded ? (pipeline.ending?.phase ?? pipeline.phase) : undefined;
  const end = phase === 'failed' || phase === 'completed' ? phase : undefined;
  const error = end === 'failed' ? pipeline.error : transaction ? undefined : problem;
  const { toState = null, cause = null } = transaction ?? {};
  return [{ toState, cause, error: redacted(error, pipeline, stored) }, end];
}

/** Compares how the visit `sequence` ended. `renamed` gives the draft's name for a state of the original plan. */
export function divergenceOf(
  original: Player,
  trial: Player,
  sequence: number,
  stored: Pipeline,
  renamed: (state: string) => string,
): Divergence | undefined {
  const [was, end] = outcomeOf(original, sequence, stored);
  const [wouldBe, trialEnd] = outcomeOf(trial, sequence, stored);
  const goesElsewhere = (was.toState && renamed(was.toState)) !== wouldBe.toState;
  // A state that ends the pipeline in one version only shows in the next step, if it makes a difference.
  const endsOtherwise = end !== trialEnd && (trialEnd === 'failed' || (end && trialEnd));
  const isNewlyStuck = wouldBe.error && !was.error;
  if (!goesElsewhere && !endsOtherwise && !isNewlyStuck) return undefined;
  return {
    was,
    wouldBe,
    message: `It ${describe(was, end, 'past')}. It would have ${describe(wouldBe, trialEnd, 'participle')}.`,
  };
}

export function refusedStart(refusal: Failure, stored: Pipeline): Divergence {
  const error = redacted(refusal, stored);
  const was = { toState: null, cause: null };
  return { was, wouldBe: { ...was, error }, message: `It would not have started: ${error?.message}` };
}

function describe({ toState, cause, error }: Transition, end: string | undefined, form: 'past' | 'participle'): string {
  const because = error ? ` (${error.message.replace(/\.$/, '')})` : '';
  if (toState === null) return `${end ?? 'stayed where it was'}${because}`;
  const move = `${form === 'past' ? 'went' : 'gone'} to ${quote(toState)} ${BY[cause ?? '']}`;
  return `${move}${end ? `, and ${end} there` : ''}${because}`;
}
