/** Finds triggers that would never start a pipeline, and unusable MCP tool names. */

import { quote } from '../../common/text/suggest.ts';
import { nextTick } from '../cron.ts';
import { MCP_TOOLS } from '../tool-names.ts';
import type { CronTrigger } from '../trigger-schema.ts';
import type { CheckedPlan } from './context.ts';
import type { Findings } from './findings.ts';
import { checkMessageTriggers } from './message-triggers.ts';
import { schemaMismatch } from './schema-mismatch.ts';

export function checkTriggers(plan: CheckedPlan): void {
  const { triggers, mcp } = plan.definition;
  if (plan.root !== '') {
    const message = 'Only its parent starts a plan that is written inside another. Register it by a name of its own.';
    if (triggers) plan.findings.add('IGNORED_FIELD', plan.path('triggers'), message);
    if (mcp) plan.findings.add('IGNORED_FIELD', plan.path('mcp'), message);
    return;
  }
  if (!triggers) return;
  for (const [index, { cron, ...trigger }] of triggers.entries()) {
    if (cron !== undefined) checkCron(plan, { ...trigger, cron }, index);
  }
  checkMessageTriggers(plan, triggers);
}

export function checkToolName(name: string, findings: Findings): void {
  if (Object.values<string>(MCP_TOOLS).includes(name)) {
    findings.add('INVALID_NAME', 'mcp', `${quote(name)} is one of Shiftline's own tools. Give the plan another name.`);
  } else if (!/^[\w.-]{1,128}$/.test(name)) {
    const rule = 'up to 128 ASCII letters, digits, "_", "-" and "."';
    findings.add('INVALID_NAME', 'mcp', `The plan's name is its tool's, and MCP allows ${rule}. Rename the plan.`);
  }
}

function checkCron(plan: CheckedPlan, trigger: CronTrigger, index: number): void {
  const refuse = (field: string, message: string) =>
    plan.findings.add('INVALID_TRIGGER', plan.path('triggers', index, field), message);
  const { cron, timeZone = 'UTC', params = {} } = trigger;
  if (!isTimeZone(timeZone)) {
    refuse('timeZone', `There is no time zone ${quote(timeZone)}. Use a name such as "Europe/Berlin".`);
    return;
  }
  const problem = cronProblem(trigger);
  if (problem) refuse('cron', `The schedule ${quote(cron)} cannot be used: ${problem}`);

  const mismatch = schemaMismatch(plan.definition.params, params, 'params');
  if (mismatch) refuse('params', `The plan's schema would refuse every tick: ${mismatch}`);
}

function cronProblem(trigger: CronTrigger): string | undefined {
  const form = 'Write five fields, as in "30 2 * * *", or six that start with seconds.';
  // The library would read it as a single date.
  if (trigger.cron.includes(':')) return `it holds a colon. ${form}`;
  try {
    return nextTick(trigger, 0) === undefined ? 'no date matches it.' : undefined;
  } catch (error) {
    return `${(error as Error).message.replace(/^CronPattern: |\.$/g, '')}. ${form}`;
  }
}

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}
