import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from './eventually.js';
import { tempDirectory } from './resources.js';

/**
 * The clocks of one service's machine, which the embedded store reads too. Start the service with `env`. Each change
 * resolves once `service` has seen it, and lasts through restarts.
 */
export function systemTime() {
  const file = join(tempDirectory('time'), 'shifts.json');
  const shifts = { wall: 0, monotonic: 0, uptime: 0, changes: 0 };
  writeFileSync(file, JSON.stringify(shifts));

  const shifting = (clocks) => async (service, ms) => {
    for (const clock of clocks) shifts[clock] += ms;
    shifts.changes += 1;
    writeFileSync(`${file}.new`, JSON.stringify(shifts));
    renameSync(`${file}.new`, file);
    await eventually(() => !service.isRunning() || service.logs().includes(JSON.stringify(shifts)));
  };

  return {
    env: { NODE_OPTIONS: `--import=${new URL('shift-time.js', import.meta.url)}`, TIME_SHIFTS: file },
    now: () => Date.now() + shifts.wall,
    /** Somebody sets the time ahead, or back. */
    step: shifting(['wall']),
    /** The machine is suspended for that long. */
    sleep: shifting(['wall', 'uptime']),
    /** That much time goes by. */
    pass: shifting(['wall', 'uptime', 'monotonic']),
  };
}
