import { connect, type ServiceOptions } from '../connect.ts';
import { followJob, jobLines } from '../follow-job.ts';
import { UsageError } from '../terminal/exit.ts';
import { report } from '../terminal/output.ts';
import { printTable } from '../terminal/table.ts';

export async function jobs(id: string | undefined, options: ServiceOptions & { stop?: boolean }): Promise<void> {
  const client = connect(options);
  if (options.stop) {
    if (id === undefined) throw new UsageError("--stop needs a job's id.");
    const job = await client.stopJob(id);
    await report(options, job, jobLines(job));
    return;
  }
  if (id !== undefined) return followJob(client, await client.getJob(id), options);
  await printTable(options, client.listJobs(), {
    ID: (job) => job.id,
    ACT: (job) => job.op,
    STATUS: (job) => job.status,
    MATCHED: (job) => job.matched,
    SUCCEEDED: (job) => job.succeeded,
    SKIPPED: (job) => job.skipped,
    REFUSED: (job) => job.refused,
    STARTED: (job) => job.createdAt,
    BY: (job) => job.actor,
    REASON: (job) => job.reason,
  });
}
