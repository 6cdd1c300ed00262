import { jsonClient } from '../lib/http.js';
import { createDatabase } from '../lib/servers.js';

export async function openWorkflow(sitting) {
  const database = await createDatabase(sitting);
  const workflow = await sitting.fork('openworkflow', { databaseUrl: database.url });
  const client = sitting.closing(jsonClient(workflow.url));
  return {
    pids: { workflow: workflow.pid, postgres: database.pid },
    run: (input) => client.post('/', input),
    async prepare(inFlight) {
      await database.query('ANALYZE');
      await workflow.ask({ inFlight });
    },
    rest: () => workflow.ask({ inFlight: 0 }),
  };
}
