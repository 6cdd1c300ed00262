/** Writes files inside one folder. A reader sees the whole file or none of it. */
import { randomUUID } from 'node:crypto';
import { chmod, link, lstat, mkdir, readFile, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringifyJson } from 'shiftline/client';
import { defineSender } from 'shiftline/host';
import { z } from 'zod';
import { checked, json, refusal } from '../common.ts';
import { codeOf, ignoring, syncFolder } from './disk.ts';
import { holds, openFolder } from './folder.ts';

/** On Windows, these name a drive, a stream or a device, or lose their ending. */
const SPECIAL_ON_WINDOWS = /[<>:"|?*]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;
/** What a module may import, or a config may name. */
const CODE_OR_CONFIG = /\.([cm]?[jt]sx?|node|wasm|json|ya?ml)$/i;

const write = z
  .strictObject({
    path: z.string().max(1000),
    json,
    text: z.string().optional(),
    overwrite: z.boolean().default(false),
  })
  .refine(({ json, text }) => (json === undefined) !== (text === undefined), 'needs either json or text');

const outside = (path: string, why: string) =>
  refusal('PATH_NOT_ALLOWED', 'forbidden', `The path ${JSON.stringify(path)} ${why}.`);

function isPlainName(step: string): boolean {
  if (process.platform === 'win32' && SPECIAL_ON_WINDOWS.test(step)) return false;
  return !/^\.{0,2}$|[\\\p{Cc}]/u.test(step) && Buffer.byteLength(step) <= 255;
}

/** Makes the folders on the way. A link among them could lead anywhere. */
async function placeOf(root: string, path: string): Promise<{ folder: string; file: string }> {
  const steps = path.replace(/^\.\//, '').split('/');
  if (!steps.every(isPlainName)) throw outside(path, 'must be plain names joined by "/", inside the folder');
  let folder = root;
  for (const step of steps.slice(0, -1)) {
    const parent = folder;
    folder = join(parent, step);
    await mkdir(folder).then(() => syncFolder(parent), ignoring('EEXIST'));
    if (!(await lstat(folder)).isDirectory()) throw outside(path, 'leads through a link or a file');
  }
  return { folder, file: join(root, ...steps) };
}

async function put(root: string, { path, json, text, overwrite }: z.output<typeof write>) {
  const bytes = Buffer.from(text ?? `${stringifyJson(json, undefined, 2)}\n`);
  const { folder, file } = await placeOf(root, path);
  const draft = join(folder, `.${randomUUID()}.tmp`);
  const replaced = await lstat(file).catch(ignoring('ENOENT'));
  if (replaced?.isDirectory()) throw refusal('FILE_EXISTS', 'conflict', `${JSON.stringify(path)} is a folder.`);
  // A file that only its owner could read stays so.
  const mode = replaced?.isFile() ? replaced.mode & 0o777 : undefined;
  try {
    await writeFile(draft, bytes, { flag: 'wx', flush: true, mode });
    // The umask has narrowed the mode.
    if (mode !== undefined) await chmod(draft, mode);
    await (overwrite ? rename : link)(draft, file);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
    // An earlier attempt of the same task may have written it.
    const found = await lstat(file);
    if (!(found.isFile() && found.size === bytes.length && bytes.equals(await readFile(file)))) {
      throw refusal(
        'FILE_EXISTS',
        'conflict',
        `${JSON.stringify(path)} exists with other content. Set overwrite to replace it.`,
      );
    }
  } finally {
    await rm(draft, { force: true });
  }
  await syncFolder(folder);
  return { path, size: bytes.length };
}

export const sender = defineSender({
  options: z.strictObject({ folder: z.string().min(1) }),
  async open({ folder }, { directory }) {
    const root = await openFolder(directory, folder);
    // Both as written and with links followed: the host reaches its files either way.
    const [realRoot, realHost] = await Promise.all([realpath(root), realpath(directory)]);
    if (holds(root, directory) || holds(realRoot, realHost))
      throw new Error("folder must not hold the host's own, where a written file would run as a module.");
    const isInHost = holds(directory, root) || holds(realHost, realRoot);
    const handler = checked(write, (input) => {
      if (isInHost && CODE_OR_CONFIG.test(input.path))
        throw outside(
          input.path,
          "names code or config inside the host's folder. Give the adapter a folder outside it",
        );
      return put(root, input);
    });
    return { handlers: { write: handler } };
  },
});
