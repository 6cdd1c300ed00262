/** CEL's own conformance cases. Each gives its expected value, or is listed in cel-differences.ts. */
import { tests as conformance } from '@bufbuild/cel-spec/testdata/conformance.js';
import { canonicalJson } from '../../src/common/json/canonical.ts';
import { parseJson } from '../../src/common/json/exact.ts';
import { Refusal } from '../../src/common/model/errors.ts';
import { Budget, inspect, render } from '../../src/plan/expressions/index.ts';
import { DELIBERATE, UNSUPPORTED } from './cel-differences.ts';

const TIME_TYPES = { 'google.protobuf.Duration': 'duration', 'google.protobuf.Timestamp': 'timestamp' };

/** A value of the suite's as CEL source, or undefined where it needs bytes or a protocol buffer. */
function sourceOf(value): string | undefined {
  const [[kind, content]] = Object.entries<never>(value);
  const joined = (parts, open, close) => (parts.includes(undefined) ? undefined : `${open}${parts.join()}${close}`);
  if (kind === 'nullValue') return 'null';
  if (kind === 'int64Value' || kind === 'uint64Value' || kind === 'boolValue') return String(content);
  if (kind === 'doubleValue') return typeof content === 'number' ? Number(content).toExponential() : undefined;
  if (kind === 'stringValue') return JSON.stringify(content);
  if (kind === 'listValue') return joined((value.listValue.values ?? []).map(sourceOf), '[', ']');
  if (kind === 'mapValue') {
    const entries = (value.mapValue.entries ?? []).map((entry) => [sourceOf(entry.key), sourceOf(entry.value)]);
    return joined(
      entries.map((pair) => (pair.includes(undefined) ? undefined : pair.join(':'))),
      '{',
      '}',
    );
  }
  const convert = kind === 'objectValue' && TIME_TYPES[value.objectValue['@type'].split('/')[1]];
  return convert ? `${convert}('${value.objectValue.value}')` : undefined;
}

/** As JSON, without the evaluator's help. A value that JSON cannot hold equals nothing that an expression gives. */
function jsonOf(value) {
  const [[kind, content]] = Object.entries<never>(value);
  if (kind === 'nullValue') return null;
  if (kind === 'int64Value' || kind === 'uint64Value') return parseJson(content);
  if (kind === 'listValue') return (value.listValue.values ?? []).map(jsonOf);
  if (kind === 'mapValue') {
    return Object.fromEntries((value.mapValue.entries ?? []).map((entry) => [jsonOf(entry.key), jsonOf(entry.value)]));
  }
  return ['doubleValue', 'stringValue', 'boolValue', 'typeValue'].includes(kind) ? content : { unsupported: kind };
}

/** Gives the case its variables. Undefined where one of them cannot exist here. */
function withBindings({ expr, bindings = {} }): string | undefined {
  let source = expr;
  for (const [name, { value }] of Object.entries<{ value: object }>(bindings)) {
    const bound = sourceOf(value);
    if (bound === undefined) return undefined;
    source = `cel.bind(${name}, ${bound}, ${source}\n)`;
  }
  return source;
}

function outcomeOf(source: string): { value?: string; failure?: string } {
  try {
    return { value: canonicalJson(render(`\${${source}}`, { params: {}, results: {} }, new Budget())) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { failure: error.message };
  }
}

const cases = conformance.suites.flatMap((file) =>
  (file.suites ?? []).flatMap((section) =>
    (section.tests ?? [])
      .filter(({ original }) => !original.checkOnly)
      .map(({ original }) => ({ ...original, name: `${file.name}/${section.name}/${original.name}` })),
  ),
);
const deliberate = new Map(DELIBERATE.flatMap((difference) => Object.entries(difference.cases)));

function conforms({ evalError, value, typedResult }, outcome): boolean {
  if (evalError) return outcome.failure !== undefined;
  return outcome.value === canonicalJson(jsonOf(value ?? typedResult?.result ?? { boolValue: true }));
}

test('every case that can be written here conforms, unless it is listed', () => {
  const wrong = [];
  const needed = new Set();
  let passed = 0;
  for (const each of cases) {
    const source = withBindings(each);
    if (source === undefined || deliberate.has(each.name)) continue;
    const outcome = outcomeOf(source);
    const isRefused = inspect(source).problem !== undefined;
    if (conforms(each, outcome)) {
      passed += Number(!isRefused);
      continue;
    }
    const excuse = UNSUPPORTED.find(({ name, source: pattern }) => name?.test(each.name) || pattern?.test(source));
    if (excuse && isRefused) needed.add(excuse);
    else wrong.push({ name: each.name, source, ...outcome });
  }
  expect(wrong).toEqual([]);
  expect(UNSUPPORTED.filter((excuse) => !needed.has(excuse))).toEqual([]);
  expect(passed).toBeGreaterThan(900);
});

test.each(DELIBERATE)('$reason', (difference) => {
  for (const [name, expected] of Object.entries(difference.cases)) {
    const each = cases.find((candidate) => candidate.name === name);
    const outcome = outcomeOf(withBindings(each));
    const wanted =
      typeof expected === 'string'
        ? { value: canonicalJson(parseJson(expected)) }
        : { failure: expect.stringMatching(expected) };
    expect({ name, ...outcome, conforms: conforms(each, outcome) }).toEqual({ name, ...wanted, conforms: false });
  }
});
