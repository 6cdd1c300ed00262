import { stringifyJson } from '../../common/json.ts';
import { connect, type ServiceOptions } from '../connect.ts';
import { UsageError } from '../terminal/exit.ts';
import { report } from '../terminal/output.ts';
import { printTable } from '../terminal/table.ts';

interface Options extends ServiceOptions {
  name?: string;
  byKey?: string;
  reveal?: boolean;
  delete?: boolean;
}

export async function signals(id: string | undefined, options: Options): Promise<void> {
  const client = connect(options);
  if ((id !== undefined) !== !!options.delete) throw new UsageError("Give a signal's id and --delete together.");
  if (id !== undefined) {
    await report(options, await client.deleteSignal(id), [`${id} is deleted`]);
    return;
  }
  await printTable(options, client.listSignals({ name: options.name, key: options.byKey, reveal: options.reveal }), {
    ID: (signal) => signal.id,
    NAME: (signal) => signal.name,
    KEY: (signal) => signal.key,
    BY: (signal) => signal.sender,
    SENT: (signal) => signal.createdAt,
    EXPIRES: (signal) => signal.expiresAt,
    PAYLOAD: (signal) => stringifyJson(signal.payload),
  });
}
