/**
 * A dropped file starts a pipeline. It is first moved to `.taken` under a name that is never used again, and that name
 * is its key: after a crash it is found there, and a later file of the same name is another record.
 */
import { randomBytes } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { mkdir, readdir, realpath, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  Document,
  DocumentError,
  defineReceiver,
  duration,
  durationMs,
  type Incoming,
  type Outcome,
  readText,
} from 'shiftline/host';
import { z } from 'zod';
import { type Arrival, Arrivals } from './arrivals.ts';
import { codeOf, ignoring, syncFolder } from './disk.ts';
import { openFolder } from './folder.ts';

const BATCH = 200;
const DOCUMENT = /\.(json|ya?ml)$/i;
/** In bytes. With the prefix and ".reason.txt" it stays within the 255 that file systems allow. */
const MAX_NAME_LENGTH = 210;

const options = z.strictObject({
  folder: z.string().min(1),
  format: z.enum(['data', 'text']).default('data'),
  quietFor: duration.default('1s'),
  giveUpAfter: duration.default('1m'),
});

function keyFor(name: string): string {
  const characters = [...name];
  while (Buffer.byteLength(characters.join('')) > MAX_NAME_LENGTH) characters.shift();
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  return `${time}-${randomBytes(6).toString('hex')}-${characters.join('')}`;
}
const nameIn = (key: string) => key.replace(/^\w+-\w+-/, '');

export const receiver = defineReceiver({
  options,
  async open({ folder, format, quietFor, giveUpAfter }, { directory, logger }) {
    const inbox = await openFolder(directory, folder);
    if ((await realpath(inbox)) === (await realpath(directory)))
      throw new Error("folder must not be the host's own, whose config files it would take.");
    const [taken, done, failed] = [join(inbox, '.taken'), join(inbox, 'done'), join(inbox, 'failed')];
    const makeFolders = () => Promise.all([taken, done, failed].map((each) => mkdir(each, { recursive: true })));
    await makeFolders();

    const warned = new Set<string>();
    function leave(file: string, reason: string): false {
      if (!warned.has(reason)) logger.warn('A file is left where it is', { folder: inbox, file, reason });
      warned.add(reason);
      return false;
    }
    function wants(name: string): boolean {
      // A listing puts this character for bytes that are not UTF-8, and then no file answers to the name.
      if (name.includes('\uFFFD') && !lstatSync(join(inbox, name), { throwIfNoEntry: false }))
        return leave(name, 'Its name is not UTF-8.');
      if (format === 'text' || DOCUMENT.test(name)) return true;
      return leave(name, 'It is not named .json, .yaml or .yml, and format is not "text".');
    }
    const arrivals = new Arrivals(inbox, durationMs(quietFor), wants);

    async function contentOf(file: string, name: string) {
      let endsWithinLine = false;
      try {
        const text = await readText(file, name);
        // JSON shows where it ends. Half of a YAML or text file looks whole, but seldom stops at the end of a line.
        endsWithinLine = (format === 'text' || !/\.json$/i.test(name)) && !/[\n\r]$/.test(text);
        const data = format === 'text' ? { name, text } : new Document(name, text).value;
        return { data, mayBeUnfinished: endsWithinLine };
      } catch (error) {
        if (error instanceof DocumentError)
          return { problem: error.message, mayBeUnfinished: endsWithinLine || error.mayBeUnfinished };
        if (codeOf(error) === 'EACCES') return { problem: `${name}: The host is not permitted to read the file.` };
        return ignoring('ENOENT')(error);
      }
    }

    async function take(arrival: Arrival): Promise<void> {
      const file = join(inbox, arrival.name);
      try {
        const content = await contentOf(file, arrival.name);
        if (content?.mayBeUnfinished && arrival.quietMs < durationMs(giveUpAfter)) {
          arrival.quietMs = durationMs(giveUpAfter);
          const why = { folder: inbox, file: arrival.name, giveUpAfter };
          logger.info('A file looks unfinished, and waits for its writer', why);
        } else if (arrivals.isUnchanged(arrival)) await rename(file, join(taken, keyFor(arrival.name)));
      } catch (error) {
        // Another host may have been quicker, and Windows does not move a file that is still open.
        if (codeOf(error) !== 'ENOENT') leave(arrival.name, `It cannot be taken: ${codeOf(error)}.`);
      }
    }

    async function read(): Promise<Incoming[]> {
      await makeFolders();
      let keys = await readdir(taken);
      while (keys.length === 0) {
        const batch = await arrivals.next(BATCH);
        await Promise.all(batch.map(take));
        keys = await readdir(taken);
        if (keys.length === 0 && !arrivals.hasMore) return [];
      }
      await Promise.all([syncFolder(taken), syncFolder(inbox)]);
      const records: Incoming[] = [];
      // Read again: only now can nobody put another file in its place.
      await Promise.all(
        keys.slice(0, BATCH).map(async (key) => {
          const content = await contentOf(join(taken, key), nameIn(key));
          if (content)
            records.push(
              content.problem === undefined ? { key, data: content.data } : { key, problem: content.problem },
            );
        }),
      );
      return records;
    }

    async function putAway({ record: { key }, reason }: Outcome): Promise<void> {
      if (reason !== undefined) await writeFile(join(failed, `${key}.reason.txt`), `${reason}\n`);
      await rename(join(taken, key), join(reason === undefined ? done : failed, key)).catch(ignoring('ENOENT'));
    }

    return { read, settle: async (outcomes) => void (await Promise.all(outcomes.map(putAway))) };
  },
});
