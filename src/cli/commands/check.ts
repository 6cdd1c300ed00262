import { counted } from '../../common/words.ts';
import { checkFiles, findingLines } from '../plan-files.ts';
import { EXIT } from '../terminal/exit.ts';
import { type Format, report } from '../terminal/output.ts';

export async function check(files: string[], options: Format & { strict?: boolean }): Promise<void> {
  const { errors, warnings } = await checkFiles(files);
  if (errors.length > 0 || (options.strict && warnings.length > 0)) process.exitCode = EXIT.failed;
  await report(options, { errors, warnings }, [
    ...findingLines('error', errors),
    ...findingLines('warning', warnings),
    `Checked ${counted(files.length, 'file')}: ${counted(errors.length, 'error')}, ${counted(warnings.length, 'warning')}.`,
  ]);
}
