import { Refusal } from '../../common/errors.ts';
import { MAX_DATA_BYTES, MAX_WAITING_SIGNALS } from '../../common/limits.ts';
import type { SendSignal } from '../commands.ts';
import { jsonBytes } from '../data.ts';
import type { Draft } from '../draft.ts';
import { isUnderWay } from '../phase.ts';

/** Puts a signal in line. Settling the pipeline is what uses it. */
export function receiveSignal(draft: Draft, { name, payload = null }: SendSignal): void {
  const { pipeline } = draft;
  if (!isUnderWay(pipeline)) throw new Refusal('WRONG_PHASE', `A ${pipeline.phase} pipeline takes no signals.`);
  draft.note('signal', { name, payload });
  draft.update({ signals: [...(pipeline.signals ?? []), { id: draft.world.newId(), name, payload }] });
}

/** Checked after settling, so that a full line never keeps out the signal that the pipeline waits for. */
export function assertSignalsFit({ pipeline: { signals = [] } }: Draft): void {
  if (signals.length <= MAX_WAITING_SIGNALS && jsonBytes(signals) <= MAX_DATA_BYTES) return;
  throw new Refusal(
    'TOO_LARGE',
    `A pipeline keeps at most ${MAX_WAITING_SIGNALS} unused signals, of ${MAX_DATA_BYTES} bytes together.`,
  );
}
