import { findJsonError } from '@service/common/json/syntax.ts';
import { type BodyOf, parseJson, ShiftlineError } from 'shiftline/client';
import { client } from '@/session/client.ts';

export interface Finding {
  severity: 'error' | 'warning';
  message: string;
  /** From the top of the text, such as `planDefinition.items[2].on`. */
  path?: string;
  /** Where the text stops being JSON. */
  offset?: number;
  /** A route through the plan that shows the fault. */
  example?: string[] | undefined;
}

export interface Review {
  text: string;
  /** Present once the text has the shape of a plan, so that it can be drawn. */
  body?: BodyOf<'registerPlan'>;
  findings: Finding[];
}

export async function review(text: string, signal: AbortSignal): Promise<Review> {
  // A space stands in for a byte order mark, so that offsets still match the editor's text.
  const json = text.replace(/^\uFEFF/, ' ');
  const syntaxError = findJsonError(json);
  if (syntaxError) {
    const { message, offset } = syntaxError;
    return { text, findings: [{ severity: 'error', message: `The JSON cannot be read. ${message}`, offset }] };
  }
  try {
    const body = parseJson(json) as unknown as BodyOf<'registerPlan'>;
    const { errors, warnings } = await client.checkPlan(body, { signal });
    const marked = (findings: typeof errors, severity: Finding['severity']) =>
      findings.map((finding) => ({ ...finding, severity, path: `planDefinition.${finding.path}` }));
    return { text, body, findings: [...marked(errors, 'error'), ...marked(warnings, 'warning')] };
  } catch (error) {
    return { text, findings: findingsIn(error) };
  }
}

function findingsIn(error: unknown): Finding[] {
  if (!(error instanceof ShiftlineError) || !['BAD_REQUEST', 'TOO_LARGE'].includes(error.code)) throw error;
  const faults = Array.isArray(error.details)
    ? (error.details as { path: string; message: string }[])
    : [{ message: error.message }];
  return faults.map((fault) => ({ ...fault, severity: 'error' }));
}
