import { quote } from '../../common/suggest.ts';
import { counted } from '../../common/words.ts';
import { connect, type ServiceOptions } from '../connect.ts';
import { confirm } from '../terminal/confirm.ts';
import { report, withProgress } from '../terminal/output.ts';

interface Options extends ServiceOptions {
  since?: string;
  reason?: string;
  dryRun?: boolean;
  yes?: boolean;
}

export async function resend(queueName: string, options: Options): Promise<void> {
  const { since, reason, dryRun, yes } = options;
  const client = connect(options, '1h');
  const messages = (count: number) => `${counted(count, 'message')} to the queue ${quote(queueName)}`;
  async function resendIfAgreed() {
    if (!dryRun && !yes) {
      const { count } = await client.resendTasks({ queueName, since, dryRun: true });
      // There is nothing to ask, and a task that is released a moment later must not be resent unasked.
      if (count === 0) return { count, dryRun: false };
      await confirm(`resend ${messages(count)}; any that the broker still has will arrive twice`);
    }
    return withProgress('Resending', client.resendTasks({ queueName, since, reason, dryRun }));
  }
  const answer = await resendIfAgreed();
  await report(options, answer, [`${dryRun ? 'Would resend' : 'Resent'} ${messages(answer.count)}.`]);
}
