/** A module's config file. */
import { z } from 'zod';
import { jsonObject, jsonValue, name, numeric } from '../../common/fields.ts';
import { ExactNumber, isJsonObject, type Json, own } from '../../common/json.ts';
import { Document, type Problem, readDocument } from '../../documents/read-document.ts';
import { period } from '../../sdk/host/period.ts';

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
  // Keys that start with "x-" are a home for anchors.
  const meant = isJsonObject(given)
    ? Object.fromEntries(Object.entries(given).filter(([key]) => !/^x-/.test(key)))
    : given;
  const problems: Problem[] = [];
  const filled = withVariables(meant, [], problems);
  if (problems.length > 0) throw document.error(problems);
  return { ...document.parse(configSchema, filled), document };
}

/** After parsing, so that whatever a secret holds stays one string. */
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
