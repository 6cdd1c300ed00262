/** Reads and checks a module's config file. */

import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { ExactNumber, isJsonObject, type Json, type JsonObject, own } from '../../common/json/exact.ts';
import { jsonObject, jsonValue, name, numeric } from '../../common/model/fields.ts';
import { quote } from '../../common/text/suggest.ts';
import { Document, type Problem, readDocument } from '../../documents/read-document.ts';
import { period } from '../../sdk/host/index.ts';
import { findModules } from '../folder.ts';

const VARIABLE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^}]*))?\})?/g;

export const startFields = { plan: name, toState: name.optional() };

const configSchema = z.strictObject({
  plans: z.array(z.string()).default([]),
  keepRunning: z.array(z.strictObject({ ...startFields, params: jsonObject.optional() })).default([]),
  send: jsonObject.default({}),
  receive: jsonObject.default({}),
  settings: jsonValue.optional(),
  concurrency: numeric(z.number().int().min(1).max(10_000)).optional(),
  lease: period('1s').optional(),
  // Longer than the adapters' own timeouts, or replacing a module would cut a request short and send it again.
  drainTimeout: period('0s').default('35s'),
  hangTimeout: period('1s').default('30s'),
});

export type Config = z.output<typeof configSchema> & { document: Document };

export async function readConfig(file: string | undefined, module: string): Promise<Config> {
  const document = file ? await readDocument(file) : new Document(`${module}.config.yaml`, '{}');
  const given = document.value ?? {};
  // Keys that start with "x-" are ignored, so that users have a place to define YAML anchors.
  const meant = isJsonObject(given)
    ? Object.fromEntries(Object.entries(given).filter(([key]) => !/^x-/.test(key)))
    : given;
  const problems: Problem[] = [];
  const filled = withVariables(meant, [], problems);
  if (problems.length > 0) throw document.error(problems);
  return { ...document.parse(configSchema, filled), document };
}

/** Fills in environment variables after parsing, so that a value with YAML syntax in it stays one string. */
function withVariables(value: Json, path: PropertyKey[], problems: Problem[]): Json {
  if (Array.isArray(value)) return value.map((member, index) => withVariables(member, [...path, index], problems));
  if (isJsonObject(value)) {
    const members = Object.entries(value);
    return Object.fromEntries(members.map(([key, member]) => [key, withVariables(member, [...path, key], problems)]));
  }
  // Schemas of settings and options expect a plain number, however it is spelt.
  if (value instanceof ExactNumber && value.fitsDouble) return value.toNumber();
  if (typeof value !== 'string') return value;
  return value.replace(VARIABLE, (written, variable?: string, fallback?: string) => {
    if (written === '$${') return '${';
    const text = variable === undefined ? undefined : own(process.env, variable) || fallback;
    if (text !== undefined) return text;
    const message = variable
      ? `The environment variable ${variable} is not set, or is empty.`
      : 'A variable reads ${NAME} or ${NAME:-default}. Write $${ for the characters themselves.';
    problems.push({ path, message });
    return '';
  });
}

const settingsOf = (name: string, entry: Json): JsonObject => ({ use: name, ...(isJsonObject(entry) && entry) });

/**
 * Two modules' senders with one name share a queue, so each task would go to either at random. Receivers with one name
 * and plan share their keys, so one's records would be taken for the other's. Both are safe only with equal settings.
 */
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
