/** The commands that read plans from JSON, YAML and builder modules, and check them as the service would. */

import { Console } from 'node:console';
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { readRegisterBody } from '../../api/read-plan.ts';
import { type Json, parseJson } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { isAboutVersion } from '../../common/model/version-warnings.ts';
import { quoteAll } from '../../common/text/suggest.ts';
import { counted } from '../../common/text/words.ts';
import { type Document, DocumentError, readDocument } from '../../documents/read-document.ts';
import { checkPlan, type Finding } from '../../plan/check/index.ts';
import type { RegisterBody } from '../../sdk/builder/plan.ts';
import { encodeJson } from '../../sdk/client/encode.ts';
import type { ServiceOptions } from '../client.ts';
import { EXIT, UsageError } from '../exit.ts';
import { type Format, jsonLines, print, printToStderr, report, withProgress } from '../output.ts';

export async function check(files: string[], options: Format & { strict?: boolean }): Promise<void> {
  const { errors, warnings } = await checkFiles(files);
  if (errors.length > 0 || (options.strict && warnings.length > 0)) process.exitCode = EXIT.failed;
  await report(options, { errors, warnings }, [
    ...findingLines('error', errors),
    ...findingLines('warning', warnings),
    `Checked ${counted(files.length, 'file')}: ${counted(errors.length, 'error')}, ${counted(warnings.length, 'warning')}.`,
  ]);
}

export async function register(files: string[], options: ServiceOptions & { ifNew?: boolean }): Promise<void> {
  const { connect } = await import('../client.ts');
  const client = connect(options);
  const { bodies, warnings } = await readPlans(files);
  if (!options.json) await printToStderr(findingLines('warning', warnings));
  const registered = [];
  for (const body of bodies) {
    const plan = await client.registerPlan(options.ifNew ? { ...body, ifNew: true } : body);
    registered.push(plan);
    if (options.json) continue;
    await print([`${plan.id} is ${plan.name}, version ${plan.version}`]);
    // The checker's warnings were printed above, with their positions. Only those about versions are new.
    await printToStderr(plan.warnings.filter(isAboutVersion).map(({ message }) => message));
  }
  if (options.json) await print(jsonLines(registered));
}

interface RehearseOptions extends ServiceOptions {
  name?: string;
  map?: Record<string, string>;
  limit?: number;
}

const MAX_LISTED = 20;

export async function rehearse(file: string, options: RehearseOptions): Promise<void> {
  const body = { ...(await readOnePlan(file, options.name)), stateMap: options.map, limit: options.limit };
  const { connect } = await import('../client.ts');
  const rehearsal = await withProgress('Rehearsing', connect(options, '1h').rehearsePlan(body));
  const { replayed, inconclusive, diverged, divergedCount, stranded, strandedCount } = rehearsal;
  if (divergedCount + strandedCount > 0) process.exitCode = EXIT.failed;
  await report(options, rehearsal, [
    `Replayed ${counted(replayed, 'pipeline')}${inconclusive > 0 ? `, ${inconclusive} of them only in part` : ''}.`,
    ...section('Would have gone another way', divergedCount, diverged),
    ...section('Live, and could not be migrated', strandedCount, stranded),
  ]);
}

function section(heading: string, count: number, found: { pipelineId: string; message: string }[]): string[] {
  return [
    `${heading}: ${count || 'none'}`,
    ...found.slice(0, MAX_LISTED).map(({ pipelineId, message }) => `  ${pipelineId}  ${message}`),
    ...(count > MAX_LISTED ? [`  and ${count - MAX_LISTED} more: see --json`] : []),
  ];
}

/** A plan from a builder module has no line numbers, so its findings give the plan's name instead. */
type PlacedFinding = Finding & { file: string; line?: number; column?: number; plan?: string };

interface CheckedFiles {
  /** The plans as they were written. `readPlans` puts each child before the plans that start it. */
  bodies: RegisterBody[];
  errors: PlacedFinding[];
  warnings: PlacedFinding[];
}

const MODULE = /\.[cm]?[jt]s$/i;
const PLACE = /^(?::(\d+):(\d+))?(?:: (.*))?$/s;

async function checkFiles(files: string[]): Promise<CheckedFiles> {
  const checked: CheckedFiles = { bodies: [], errors: [], warnings: [] };
  for (const given of files) {
    const file = given === '-' ? 'stdin' : given;
    try {
      if (MODULE.test(file)) {
        for (const body of await importPlans(file)) checkBody(parseJson(encodeJson(body)), file, undefined, checked);
      } else {
        const document = await readDocument(given, file);
        checkBody(document.value, file, document, checked);
      }
    } catch (error) {
      const { message } = error as Error;
      const place = error instanceof DocumentError ? placeIn(file, message) : {};
      checked.errors.push({ file, code: 'UNREADABLE', path: '', message, ...place });
    }
  }
  return checked;
}

function checkBody(value: Json, file: string, document: Document | undefined, checked: CheckedFiles): void {
  const body = value as unknown as RegisterBody;
  const placed = (findings: Finding[], under: string) =>
    findings.map((finding) => ({
      file,
      ...(document ? placeIn(file, document.locate(finding.path, under)) : { plan: body.name }),
      ...finding,
    }));
  try {
    const { errors, warnings } = checkPlan(readRegisterBody(value).planDefinition, body.name);
    checked.errors.push(...placed(errors, 'planDefinition'));
    checked.warnings.push(...placed(warnings, 'planDefinition'));
    checked.bodies.push(body);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const problems = Array.isArray(error.details) ? error.details : [{ path: '', message: error.message }];
    const code = error.code === 'BAD_REQUEST' ? 'INVALID_FIELD' : error.code;
    const findings = (problems as Finding[]).map((problem) => ({ ...problem, code }));
    checked.errors.push(...placed(findings, ''));
  }
}

function placeIn(file: string, text: string) {
  const [, line, column, message] = PLACE.exec(text.slice(file.length)) ?? [];
  return { ...(line && { line: Number(line), column: Number(column) }), ...(message && { message }) };
}

function findingLines(severity: 'error' | 'warning', findings: PlacedFinding[]): string[] {
  return findings.flatMap(({ file, line, column, plan, path, code, message, example }) => {
    const place = line ? `${file}:${line}:${column}` : file + (plan ? ` (${plan}: ${path})` : '');
    return [`${place}: ${severity} ${code}: ${message}`, ...(example ? [`  For example: ${example.join(' → ')}`] : [])];
  });
}

/** Throws if any of the plans has an error. */
export async function readPlans(files: string[]): Promise<CheckedFiles> {
  const checked = await checkFiles(files);
  if (checked.errors.length > 0) throw new DocumentError(findingLines('error', checked.errors).join('\n'));
  const { bundle } = await import('../../sdk/builder/bundle.ts');
  return { ...checked, bodies: bundle(checked.bodies).bodies };
}

export async function readOnePlan(file: string, wanted: string | undefined): Promise<RegisterBody> {
  const { bodies } = await readPlans([file]);
  const [body, other] = bodies.filter(({ name }) => name === (wanted ?? name));
  if (body && !other) return body;
  throw new UsageError(`${file} has ${quoteAll(bodies.map(({ name }) => name))}. Choose one with --name.`);
}

/** Every plan that a module exports, alone, in a list or as a host module's `plans`. */
async function importPlans(file: string): Promise<RegisterBody[]> {
  // Throws the same error for a missing module as for any other missing file.
  statSync(file);
  const { Sources } = await import('../../host/module/sources.ts');
  const { bundle, isPlan } = await import('../../sdk/builder/bundle.ts');
  // What the module logs goes to stderr, or it would be mixed into the command's output.
  globalThis.console = new Console(process.stderr);
  const sources = new Sources(process.cwd(), () => {});
  try {
    const exported = Object.values(await sources.import(resolve(file)));
    const plans = exported.flatMap((value) => Object(value).plans ?? value).filter(isPlan);
    if (plans.length === 0) throw new Error('It exports no plan.');
    return bundle(plans).bodies;
  } catch (thrown) {
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    sources.flush();
    const place = sources.placeIn(error);
    throw place ? new Error(`${error.message} (at ${place})`) : error;
  }
}
