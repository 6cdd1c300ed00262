/** Turns zod's issues into sentences that name the field and say how to correct it. */
import type { z } from 'zod';
import { ExactNumber, isJsonObject, own, valueAt } from '../common/json/exact.ts';
import { closestName, didYouMean, quote, quoteAll } from '../common/text/suggest.ts';

type Issue = z.core.$ZodIssue;
type Problem = { path: PropertyKey[]; complaint: string };

const TYPE_NAMES: Record<string, string> = {
  string: 'a string',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  record: 'an object',
};

/**
 * zod's error map, which words an issue whose schema gives no message. For unknown fields, the message is the list of
 * known fields, which `knownFieldsOf` reads back.
 */
export function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys':
      return Object.keys((issue.inst as z.ZodObject).shape).join(', ');
    case 'invalid_type':
      if (issue.expected === 'int') return 'must be a whole number';
      return `must be ${own(TYPE_NAMES, issue.expected) ?? issue.expected}, not ${describeValue(issue.input)}`;
    case 'invalid_value':
      return `must be one of ${quoteAll(issue.values.map(String))}`;
    case 'too_small':
      return `must ${boundedPart(issue.origin)} at least ${issue.minimum}`;
    case 'too_big':
      return `must ${boundedPart(issue.origin)} at most ${issue.maximum}`;
    case 'invalid_union':
      return choicesOf(issue).length > 0 ? `must be one of ${quoteAll(choicesOf(issue))}` : 'has none of its forms';
    default:
      return undefined;
  }
}

const boundedPart = (type: string) => (type === 'array' || type === 'string' ? 'have a length of' : 'be');

function describeValue(value: unknown): string {
  if (value === null) return 'null';
  if (Number.isNaN(value)) return 'text';
  if (value instanceof ExactNumber) return 'a number';
  return own(TYPE_NAMES, Array.isArray(value) ? 'array' : typeof value) ?? typeof value;
}

/** The words that an enum, a union's enums or a union's tag would have accepted. */
function choicesOf(issue: object): string[] {
  const { values, options, errors } = issue as { values?: unknown[]; options?: unknown[]; errors?: Issue[][] };
  return (values ?? options)?.map(String) ?? errors?.flat().flatMap(choicesOf) ?? [];
}

const knownFieldsOf = (issue: z.core.$ZodIssueUnrecognizedKeys) => (issue.message ? issue.message.split(', ') : []);

/** Replaces each failed union with the issues of the branch that was evidently meant, where there is one. */
export function leafIssues(issues: readonly Issue[]): Issue[] {
  return issues.flatMap((issue) => {
    const meant = issue.code === 'invalid_union' ? issue.errors.filter(isPlausible) : [];
    const [closest] = meant.sort((left, right) => left.length - right.length);
    if (!closest) return [issue];
    return leafIssues(closest).map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] }));
  });
}

/** Whether the value has this union branch's type, and has its fields or misspellings of them. */
function isPlausible(branch: Issue[]): boolean {
  return branch.every((issue) => {
    if (issue.path.length > 0) return true;
    if (issue.code !== 'unrecognized_keys') return issue.code !== 'invalid_type' && issue.code !== 'invalid_value';
    return branch.length === 1 || issue.keys.some((key) => closestName(key, knownFieldsOf(issue)));
  });
}

/** Unknown fields come first: a misspelt field is also the cause of the missing one. */
export function problemsOf(issues: Issue[], root: unknown, limit: number): Problem[] {
  const problems: Problem[] = [];
  const explained = new Set<string>();
  for (const issue of issues.filter((each) => each.code === 'unrecognized_keys').slice(0, limit)) {
    const known = knownFieldsOf(issue);
    // zod takes an `ExactNumber` for an object with an unknown field.
    if (valueAt(root, issue.path) instanceof ExactNumber) {
      problems.push({ path: issue.path, complaint: 'must be an object, not a number.' });
      continue;
    }
    for (const key of issue.keys.slice(0, limit)) {
      const meant = closestName(key, known);
      if (meant !== undefined) explained.add(pathText([...issue.path, meant]));
      const hint = didYouMean(key, known) || (known.length > 0 ? ` The fields are: ${issue.message}.` : '');
      problems.push({ path: [...issue.path, key], complaint: `is not a known field.${hint}` });
    }
  }
  for (const issue of issues.filter((each) => each.code !== 'unrecognized_keys').slice(0, limit)) {
    const value = valueAt(root, issue.path);
    if (value === undefined && explained.has(pathText(issue.path))) continue;
    problems.push(misspeltTag(issue, root) ?? { path: issue.path, complaint: complaintAbout(issue, value) });
  }
  return problems.slice(0, limit);
}

/** Finds a misspelt discriminator, such as `opp` for `op`. zod says only that it is missing. */
function misspeltTag(issue: Issue, root: unknown): Problem | undefined {
  const tag = issue.code === 'invalid_union' ? issue.discriminator : undefined;
  const path = issue.path.slice(0, -1);
  const parent = valueAt(root, path);
  if (tag === undefined || !isJsonObject(parent) || Object.hasOwn(parent, tag)) return undefined;
  const key = closestName(tag, Object.keys(parent));
  return key ? { path: [...path, key], complaint: `is not a known field.${didYouMean(key, [tag])}` } : undefined;
}

function complaintAbout(issue: Issue, value: unknown): string {
  if (value === undefined && issue.code === 'invalid_type') return 'is required.';
  if (value === undefined && !issue.message.startsWith('is required')) return `is required, and ${issue.message}.`;
  return `${issue.message}.${typeof value === 'string' ? didYouMean(value, choicesOf(issue)) : ''}`;
}

/** Such as `planDefinition.items[0].fromState`. */
export function pathText(path: readonly PropertyKey[]): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^[\w$-]{1,64}$/.test(String(step)) ? `.${String(step)}` : `[${quote(String(step))}]`;
  });
  return steps.join('').replace(/^\./, '');
}
