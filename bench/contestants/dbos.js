import { jsonClient } from '../lib/http.js';
import { createDatabase } from '../lib/servers.js';

// DBOS uses pg in a way that pg warns about.
const QUIET = { NODE_OPTIONS: '--no-deprecation' };

async function start(sitting, role) {
  const database = await createDatabase(sitting);
  const workflow = await sitting.fork('dbos', { role, databaseUrl: database.url }, QUIET);
  const client = sitting.closing(jsonClient(workflow.url));
  const contestant = {
    pids: { workflow: workflow.pid, postgres: database.pid },
    run: (input) => client.post('/', input),
    // Without statistics, DBOS's queries scan its growing tables.
    prepare: () => database.query('ANALYZE'),
  };
  return { database, workflow, contestant };
}

export const dbosInline = async (sitting) => (await start(sitting, 'inline')).contestant;

export async function dbosQueue(sitting) {
  const { database, workflow, contestant } = await start(sitting, 'calls');
  const worker = await sitting.fork('dbos', { role: 'steps', databaseUrl: database.url }, QUIET);
  return {
    run: contestant.run,
    pids: { ...contestant.pids, worker: worker.pid },
    async prepare(inFlight) {
      await contestant.prepare();
      await workflow.ask({ pollingIntervalMs: inFlight === 1 ? 1 : 25 });
      await worker.ask({ working: true });
    },
    rest: () => worker.ask({ working: false }),
  };
}
