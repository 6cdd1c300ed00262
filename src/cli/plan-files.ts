/** Plans from JSON, YAML and builder modules, checked as the service would check them. */
import { readRegisterBody } from '../api/read-plan.ts';
import { Refusal } from '../common/errors.ts';
import { type Json, parseJson } from '../common/json.ts';
import { quoteAll } from '../common/suggest.ts';
import { type Document, DocumentError, readDocument } from '../documents/read-document.ts';
import { checkPlan, type Finding } from '../plan/check/index.ts';
import type { RegisterBody } from '../sdk/builder/plan.ts';
import { encodeJson } from '../sdk/client/encode.ts';
import { UsageError } from './terminal/exit.ts';

/** A built plan has no lines: its findings have the plan's name instead. */
type PlacedFinding = Finding & { file: string; line?: number; column?: number; plan?: string };

interface CheckedFiles {
  /** As they were written, each child before the plans that start it. */
  bodies: RegisterBody[];
  errors: PlacedFinding[];
  warnings: PlacedFinding[];
}

const MODULE = /\.[cm]?[jt]s$/i;
const PLACE = /^(?::(\d+):(\d+))?(?:: (.*))?$/s;

export async function checkFiles(files: string[]): Promise<CheckedFiles> {
  const checked: CheckedFiles = { bodies: [], errors: [], warnings: [] };
  for (const given of files) {
    const file = given === '-' ? 'stdin' : given;
    try {
      if (MODULE.test(file)) {
        const { importPlans } = await import('./plan-modules.ts');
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
    const problems = (
      Array.isArray(error.details) ? error.details : [{ path: '', message: error.message }]
    ) as Finding[];
    checked.errors.push(
      ...placed(
        problems.map((problem) => ({ ...problem, code: error.code === 'BAD_REQUEST' ? 'INVALID_FIELD' : error.code })),
        '',
      ),
    );
  }
}

function placeIn(file: string, text: string) {
  const [, line, column, message] = PLACE.exec(text.slice(file.length)) ?? [];
  return { ...(line && { line: Number(line), column: Number(column) }), ...(message && { message }) };
}

export function findingLines(severity: 'error' | 'warning', findings: PlacedFinding[]): string[] {
  return findings.flatMap(({ file, line, column, plan, path, code, message, example }) => {
    const place = line ? `${file}:${line}:${column}` : file + (plan ? ` (${plan}: ${path})` : '');
    return [`${place}: ${severity} ${code}: ${message}`, ...(example ? [`  For example: ${example.join(' → ')}`] : [])];
  });
}

/** Refuses them all if one has an error. */
export async function readPlans(files: string[]): Promise<CheckedFiles> {
  const checked = await checkFiles(files);
  if (checked.errors.length > 0) throw new DocumentError(findingLines('error', checked.errors).join('\n'));
  const { bundle } = await import('../sdk/builder/bundle.ts');
  return { ...checked, bodies: bundle(checked.bodies).bodies };
}

export async function readOnePlan(file: string, wanted: string | undefined): Promise<RegisterBody> {
  const { bodies } = await readPlans([file]);
  const [body, other] = bodies.filter(({ name }) => name === (wanted ?? name));
  if (body && !other) return body;
  throw new UsageError(`${file} has ${quoteAll(bodies.map(({ name }) => name))}. Choose one with --name.`);
}
