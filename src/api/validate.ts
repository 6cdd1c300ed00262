import type { z } from 'zod';
import { isJsonObject, parseJson, stringifyJson, valueAt } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { summarize } from '../common/text/suggest.ts';
import { describeIssue, leafIssues, pathText, problemsOf } from './issues.ts';

const MAX_IN_DETAILS = 20;

/**
 * The value as the schema reads it, or a thrown `BAD_REQUEST` that names each wrong field. A field that is null, where
 * null is not a value of its own, counts as absent: many languages print their empty fields so.
 */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  subject = 'The body',
): z.output<Schema> {
  // Passing options to zod costs more than parsing a command. So they are passed only on a second try, after a failure.
  const quick = schema.safeParse(value);
  const parsed = quick.success ? quick : schema.safeParse(value, { error: describeIssue });
  if (parsed.success) return parsed.data;

  const issues = leafIssues(parsed.error.issues);
  const nullFields = issues.filter(({ path }) => typeof path.at(-1) === 'string' && valueAt(value, path) === null);
  if (nullFields.length > 0) return validate(schema, without(value, nullFields), subject);

  const problems = problemsOf(issues, value, MAX_IN_DETAILS).map(({ path, complaint }) => ({
    path: pathText(path),
    message: `${pathText(path) || subject} ${complaint}`,
  }));
  throw new Refusal('BAD_REQUEST', summarize(problems.map(({ message }) => message)), problems);
}

function without(value: unknown, fields: { path: PropertyKey[] }[]): unknown {
  const copy = parseJson(stringifyJson(value));
  for (const { path } of fields) {
    const parent = valueAt(copy, path.slice(0, -1));
    if (isJsonObject(parent)) delete parent[String(path.at(-1))];
  }
  return copy;
}
