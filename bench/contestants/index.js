// A contestant's `start(sitting)` gives `{run, pids, prepare?, rest?}`: `run(input)` resolves to the run's output,
// `pids` names the processes whose CPU time counts, and the other two come before and after each measurement.
import { ceiling } from './ceiling.js';
import { dbosInline, dbosQueue } from './dbos.js';
import { restateCalls, restateInline } from './restate.js';
import { sdk } from './sdk.js';
import { shiftline } from './shiftline.js';

/** `kind` groups them for the targets; `extra` ones run only when named; `offline` ones need the namespace. */
export const CONTESTANTS = {
  shiftline: { kind: 'shiftline', start: shiftline('shift', 'batch') },
  'shiftline-sdk': { kind: 'shiftline', start: sdk },
  'shiftline-done': { kind: 'shiftline', start: shiftline('complete', 'batch') },
  'shiftline-plain': { kind: 'shiftline', start: shiftline('shift', 'single') },
  'shiftline-fetch': { kind: 'shiftline', start: shiftline('shift', 'fetch'), extra: true },
  'shiftline-reply': { kind: 'shiftline', start: shiftline('shift', 'reply'), extra: true },
  restate: { kind: 'dispatching', start: restateCalls, offline: true },
  dbos: { kind: 'dispatching', start: dbosQueue },
  'restate-inline': { kind: 'in-process', start: restateInline, offline: true },
  'dbos-inline': { kind: 'in-process', start: dbosInline },
  ceiling: { kind: 'ceiling', start: ceiling },
};
