/**
 * Senders of one name share a queue, so each task would go to either at random. Receivers of one name and plan share
 * their keys, so one's records would pass for the other's. Both are safe only where the settings are the same.
 */
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type Json, type JsonObject, own } from '../../common/json.ts';
import { quote } from '../../common/suggest.ts';
import type { Problem } from '../../documents/read-document.ts';
import { findModules } from '../folder.ts';
import { type Config, readConfig } from './config.ts';

const settingsOf = (name: string, entry: Json): JsonObject => ({ use: name, ...(isJsonObject(entry) && entry) });

export async function assertNoNameClashes(config: Config, module: string, directory: string): Promise<void> {
  const problems: Problem[] = [];
  for (const { name, config: files } of findModules(directory).values()) {
    const [file] = files;
    if (name === module || !file) continue;
    // A module whose config cannot be read reports that itself.
    const other = await readConfig(file, name).catch(() => undefined);
    if (other) problems.push(...clashes(config, other, basename(file)));
  }
  if (problems.length > 0) throw config.document.error(problems);
}

function clashes(config: Config, other: Config, otherFile: string): Problem[] {
  return (['send', 'receive'] as const).flatMap((section) =>
    Object.entries(config[section]).flatMap(([name, entry]) => {
      const otherEntry = own(other[section], name);
      if (otherEntry === undefined) return [];
      const [ours, theirs] = [settingsOf(name, entry), settingsOf(name, otherEntry)];
      if (isDeepStrictEqual(ours, theirs) || (section === 'receive' && ours.plan !== theirs.plan)) return [];
      const clash =
        section === 'send'
          ? `a sender named ${quote(name)} too, with other settings, and would take some of this one's tasks`
          : `a receiver named ${quote(name)} for the same plan, and the keys of their records would collide`;
      return [
        { path: [section, name], message: `${otherFile} has ${clash}. Rename one, and name its adapter in \`use\`.` },
      ];
    }),
  );
}
