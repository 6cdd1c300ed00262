import { existsSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { RE2JS } from 're2js';
import { z } from 'zod';
import { didYouMean, quote } from '../../common/suggest.ts';
import { readDocument } from '../../documents/read-document.ts';

const USUAL_FILES = ['shiftline.types.yaml', 'shiftline.types.yml', 'shiftline.types.json'];

const texts = z.array(z.string().min(1)).optional();
const configSchema = z.strictObject({
  out: z.string().min(1).default('shiftline-types'),
  files: texts,
  include: texts,
  exclude: texts,
  handlers: z.boolean().default(true),
});

export type GivenSettings = Omit<z.input<typeof configSchema>, 'files'> & { config?: string };
type Settings = Awaited<ReturnType<typeof readTypeSettings>>;

/** The command line wins over the config file, whose paths start from its own folder. */
export async function readTypeSettings(given: GivenSettings, files: string[]) {
  const file = given.config ?? USUAL_FILES.find((name) => existsSync(name));
  const config = file === undefined ? configSchema.parse({}) : (await readDocument(file)).parse(configSchema);
  const beside = (path: string) => (isAbsolute(path) ? path : join(dirname(file ?? '.'), path));
  return {
    out: given.out ?? beside(config.out),
    files: files.length > 0 ? files : (config.files ?? []).map(beside),
    include: given.include ?? config.include,
    exclude: given.exclude ?? config.exclude ?? [],
    handlers: given.handlers && config.handlers,
  };
}

function matcherFor(pattern: string): (name: string) => boolean {
  const compiled = RE2JS.compile(pattern.split('*').map(RE2JS.quote).join('.*'), RE2JS.DOTALL);
  return (name) => compiled.matches(name);
}

export function choosePlans<Plan extends { name: string }>(plans: Plan[], { include, exclude }: Settings): Plan[] {
  const names = plans.map(({ name }) => name);
  const idle = include?.find((pattern) => !names.some(matcherFor(pattern)));
  if (idle !== undefined) throw new Error(`No plan matches ${quote(idle)}.${didYouMean(idle, names)}`);
  const [included, excluded] = [(include ?? ['*']).map(matcherFor), exclude.map(matcherFor)];
  const chosen = plans.filter(
    ({ name }) => included.some((fits) => fits(name)) && !excluded.some((fits) => fits(name)),
  );
  if (chosen.length === 0) throw new Error('There is no plan to generate types from.');
  return chosen.sort((left, right) => (left.name < right.name ? -1 : 1));
}
