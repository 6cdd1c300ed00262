import { createInterface } from 'node:readline';
import { UsageError } from './exit.ts';
import { tell } from './output.ts';

/** Returns only if a person agrees. A script says so beforehand, with `--yes`. */
export async function confirm(intention: string): Promise<void> {
  if (!process.stdin.isTTY) throw new UsageError(`This would ${intention}. Nothing was done: add --yes to go ahead.`);
  await tell([`This will ${intention}.`]);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    terminal.once('close', () => resolve(''));
    terminal.question('Go ahead? [y/N] ', resolve);
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('Nothing was done.');
}
