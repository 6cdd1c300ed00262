import { quote } from '../../common/text/suggest.ts';
import { counted } from '../../common/text/words.ts';
import type { Client } from '../../sdk/client/index.ts';
import { connect, type ServiceOptions } from '../client.ts';
import { EXIT, UsageError } from '../exit.ts';
import { printTable, printToStderr, report } from '../output.ts';
import { confirm } from './operations.ts';

interface ParkedOptions extends ServiceOptions {
  queue?: string;
  replay?: boolean;
  discard?: boolean;
  reveal?: boolean;
  yes?: boolean;
}

const unreadLines = (unread: number) =>
  unread > 0 ? [`${counted(unread, 'message')} lay beyond what one request goes through.`] : [];

export async function parked(ids: string[], options: ParkedOptions): Promise<void> {
  const client = connect(options);
  if (options.replay || options.discard) return remove(client, ids, options);
  if (ids.length > 1) throw new UsageError('Several ids need --replay or --discard.');
  const { json, queue: queueName, reveal } = options;
  const list = client.listParked({ id: ids[0], queueName, reveal, limit: 1000 });
  // A body and its headers do not fit in a table.
  await printTable({ json: json || reveal }, list, {
    ID: (each) => each.id,
    QUEUE: (each) => each.queueName,
    PARKED: (each) => each.parkedAt,
    BYTES: (each) => each.bytes,
    REASON: (each) => each.reason,
  });
  await printToStderr(unreadLines((await list).unread));
}

async function remove(client: Client, ids: string[], options: ParkedOptions): Promise<void> {
  const { queue: queueName, replay, yes } = options;
  if (ids.length > 0 === (queueName !== undefined)) throw new UsageError('Give ids or --queue, and not both.');
  if (queueName !== undefined && !yes)
    await confirm(`${replay ? 'replay' : 'discard'} every parked message from the queue ${quote(queueName)}`);
  const answer = await client[replay ? 'replayParked' : 'discardParked'](queueName ? { queueName } : { ids });
  await report(options, answer, [
    `${replay ? 'Replayed' : 'Discarded'} ${counted(answer.count, 'message')}.`,
    ...answer.failures.map(({ id, reason }) => `  ${id}: ${reason}`),
    ...unreadLines(answer.unread),
  ]);
  if (answer.failures.length > 0) process.exitCode = EXIT.failed;
  else if (answer.unread > 0) process.exitCode = EXIT.unfinished;
}
