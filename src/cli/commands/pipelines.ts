/** The commands for one pipeline, and for signals. */

import type { AllowedShift } from '../../api/insight.ts';
import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../../common/json/exact.ts';
import { hasEnded } from '../../common/model/statuses.ts';
import { quote } from '../../common/text/suggest.ts';
import type { PipelineSummary } from '../../sdk/client/index.ts';
import { connect, failureText, planFields, reportPipeline, type ServiceOptions } from '../client.ts';
import { EXIT, UsageError } from '../exit.ts';
import { aligned, jsonLines, print, printTable, report, withProgress } from '../output.ts';

interface InitOptions extends ServiceOptions {
  params?: string;
  to?: string;
  correlationId?: string;
  wait?: string;
}

export async function init(plan: string, options: InitOptions): Promise<void> {
  const { to: toState, correlationId, wait } = options;
  const body = { ...planFields(plan), params: await readParams(options.params), toState, correlationId };
  const pipeline = await withProgress('Waiting', connect(options).initPipeline(body, { wait }));
  if (wait) exitByPhase(pipeline);
  await reportPipeline(options, pipeline);
}

/** After `--wait`, only a completed pipeline is a success. */
function exitByPhase({ phase }: PipelineSummary): void {
  if (!hasEnded(phase)) process.exitCode = EXIT.unfinished;
  else if (phase !== 'completed') process.exitCode = EXIT.failed;
}

interface RunOptions extends ServiceOptions {
  params?: string;
  correlationId?: string;
  wait: string;
  reveal?: boolean;
}

export async function run(planName: string, options: RunOptions): Promise<void> {
  const { correlationId, wait, reveal } = options;
  const params = await readParams(options.params);
  const running = connect(options).runPlan(planName, params, { correlationId, wait, reveal });
  await print(jsonLines(await withProgress('Running', running)));
}

interface ShiftOptions extends ServiceOptions {
  params?: string;
  result?: string;
  task?: string;
  expect?: number;
}

export async function shift(pipelineId: string, toState: string, options: ShiftOptions): Promise<void> {
  const pipeline = await connect(options).shiftPipeline({
    pipelineId,
    toState,
    params: await readParams(options.params),
    result: await readData('--result', options.result),
    taskId: options.task,
    expectedSequence: options.expect,
  });
  await reportPipeline(options, pipeline);
}

interface SignalOptions extends ServiceOptions {
  byKey?: boolean;
  payload?: string;
  ttl?: string;
  expect?: number;
}

export async function signal(target: string, name: string, options: SignalOptions): Promise<void> {
  const payload = await readData('--payload', options.payload);
  const to = options.byKey ? { key: target } : { pipelineId: target };
  const answer = await connect(options).signalPipeline({
    ...to,
    name,
    payload,
    ttl: options.ttl,
    expectedSequence: options.expect,
  });
  if ('id' in answer) await reportPipeline(options, answer);
  else await report(options, answer, [`Stored ${quote(name)} for the pipeline that listens for ${quote(target)}.`]);
}

interface SignalsOptions extends ServiceOptions {
  name?: string;
  byKey?: string;
  reveal?: boolean;
  delete?: boolean;
}

export async function signals(id: string | undefined, options: SignalsOptions): Promise<void> {
  const client = connect(options);
  if ((id !== undefined) !== !!options.delete) throw new UsageError("Give a signal's id and --delete together.");
  if (id !== undefined) {
    await report(options, await client.deleteSignal(id), [`${id} is deleted`]);
    return;
  }
  await printTable(options, client.listSignals({ name: options.name, key: options.byKey, reveal: options.reveal }), {
    ID: (signal) => signal.id,
    NAME: (signal) => signal.name,
    KEY: (signal) => signal.key,
    BY: (signal) => signal.sender,
    SENT: (signal) => signal.createdAt,
    EXPIRES: (signal) => signal.expiresAt,
    PAYLOAD: (signal) => stringifyJson(signal.payload),
  });
}

export async function show(id: string, options: ServiceOptions & { wait?: string; reveal?: boolean }): Promise<void> {
  const { wait, reveal } = options;
  const pipeline = await withProgress('Waiting', connect(options).getPipeline(id, { wait, reveal }));
  const facts = Object.entries({
    Pipeline: pipeline.id,
    Plan: `${pipeline.planName} (${pipeline.planId})`,
    State: pipeline.currentStatus,
    Phase: pipeline.phase,
    Error: pipeline.error && failureText(pipeline.error),
    Sequence: String(pipeline.sequence),
    'Correlation id': pipeline.correlationId,
    Parent: pipeline.parentId,
    Started: pipeline.createdAt,
    Updated: pipeline.updatedAt,
  });
  if (wait) exitByPhase(pipeline);
  await report(options, pipeline, [
    ...aligned(facts.filter((fact): fact is [string, string] => Boolean(fact[1]))),
    ...jsonSection('Params', pipeline.params),
    ...jsonSection('Results', pipeline.results),
    ...jsonSection('Output', pipeline.output),
  ]);
}

const jsonSection = (heading: string, value: Json) => (value === null ? [] : ['', heading, ...jsonLines(value)]);

export async function why(id: string, options: ServiceOptions): Promise<void> {
  const answer = await connect(options).explainPipeline(id);
  const otherReasons = answer.reasons.flatMap(({ message }) => (answer.summary.includes(message) ? [] : [[message]]));
  const shifts = answer.shifts.map((shift) => [shift.toState, needsOf(shift)]);
  await report(options, answer, [
    answer.summary,
    ...tableSection('Also:', otherReasons),
    ...tableSection('It can be shifted to:', shifts),
  ]);
}

const tableSection = (heading: string, rows: string[][]) =>
  rows.length === 0 ? [] : ['', heading, ...aligned(rows).map((line) => `  ${line}`)];

function needsOf({ params, form, when, requires, isPermitted }: AllowedShift): string {
  const fields = (flag: string, schema: AllowedShift['form']) =>
    schema && `${flag} {${Object.keys(schema.properties ?? {}).join(', ')}}`;
  const needs = [fields('--params', params), fields('--result', form), when && `if ${when}`];
  return [...needs, requires && `needs ${requires}`, !isPermitted && 'not with your key'].filter(Boolean).join('; ');
}

/** An option's value: JSON, `@FILE`, or `-` for JSON on stdin. */
async function readData(flag: string, given: string | undefined): Promise<Json | undefined> {
  if (given === undefined) return undefined;
  const { Document, readDocument, readText } = await import('../../documents/read-document.ts');
  if (given === '-' || given === '@-') return new Document('stdin', await readText('-', 'stdin'), 'json').value;
  if (given.startsWith('@')) return (await readDocument(given.slice(1))).value;
  try {
    return new Document(flag, given, 'json').value;
  } catch (error) {
    throw new UsageError(`${(error as Error).message}\n${flag} takes JSON, @FILE, or - for stdin.`);
  }
}

async function readParams(given: string | undefined): Promise<JsonObject | undefined> {
  const params = await readData('--params', given);
  if (params === undefined || isJsonObject(params)) return params;
  throw new UsageError('--params must be an object, such as {"orderId": 7}.');
}
