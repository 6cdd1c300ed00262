import fc from 'fast-check';
import { checkPlan } from '../../src/plan/check/index.ts';
import { planDefinitionSchema } from '../../src/plan/schema.ts';
import { matchesTopic } from '../../src/plan/topics.ts';
import { awaitingPayment, instant } from './support.ts';

const exchange = 'commerce';
const paid = { exchange, signal: 'paid', key: '${message.body.order}' };
const hook = { webhook: 'psp', verify: 'stripe' };

function findingsOf(definition: object) {
  const { errors, warnings } = checkPlan(planDefinitionSchema.parse(definition), 'plan');
  return [...errors, ...warnings];
}

const listening = (item: object, trigger = {}) => ({
  items: [
    { fromState: 'INIT', stateName: 'WAITING', on: 'done' },
    { fromState: 'WAITING', stateName: 'PAID', on: { signal: 'paid', key: 'k' }, ...item },
  ],
  triggers: [{ ...paid, ...trigger }],
});
const sending = (action: object, trigger?: object) => ({
  items: [{ fromState: 'INIT', stateName: 'END', on: 'done', itemActions: [action] }],
  triggers: trigger && [trigger],
});
const publishing = (routingKey: string) => ({ exchange, routingKey, name: 'tell', format: 'json', reply: false });
const card = { sensitive: ['card'] };

test.each([
  [{}, 'exactly one of'],
  [{ exchange, queue: 'q' }, 'exactly one of'],
  [{ exchange: '' }, 'must not be empty'],
  [{ exchange, routingKey: 'é'.repeat(128) }, '255 bytes'],
  [{ exchange, routingKey: '${message.id}' }, 'plain text'],
  [{ queue: 'q', routingKey: 'a' }, 'needs `exchange`'],
  [{ webhook: 'psp' }, 'needs `verify`'],
  [{ ...hook, webhook: 'a/b' }, 'ASCII letters'],
  [{ exchange, verify: 'github' }, 'needs `webhook`'],
  [{ exchange, overlap: 'allow' }, 'needs `cron`'],
  [{ exchange, signal: 'paid' }, 'needs `key`'],
  [{ exchange, payload: 1 }, 'needs `signal`'],
  [{ ...paid, params: {} }, 'starts no pipeline'],
  [{ cron: '@daily', when: 'true' }, 'has no message'],
])('the trigger %j is refused: %s', (trigger, complaint) => {
  const { error } = planDefinitionSchema.safeParse(instant([trigger]));
  expect(error.issues.map(({ message }) => message)).toEqual([expect.stringContaining(complaint)]);
});

test.each([
  ['INVALID_TRIGGER', 'exchange', /Write `event`/, instant([{ exchange: 'shiftline.events' }])],
  ['INVALID_TRIGGER', 'exchange', /internal/, instant([{ exchange: 'amq.rabbitmq.trace' }])],
  ['INVALID_TRIGGER', 'queue', /own queues/, instant([{ queue: 'shiftline.triggers.a.b' }])],
  ['INVALID_TRIGGER', 'verify', /one sender/, instant([hook, { ...hook, verify: 'github' }])],
  ['INVALID_EXPRESSION', 'when', /Correct/, instant([{ exchange, when: 'message.body >' }])],
  ['INVALID_EXPRESSION', 'params.a', /never closed/, instant([{ exchange, params: { a: '${message' } }])],
  ['UNKNOWN_VARIABLE', 'when', /no "params"/, instant([{ exchange, when: 'has(params.total)' }])],
  ['UNKNOWN_VARIABLE', 'when', /no "body"/, instant([{ exchange, when: 'body.total > 0' }])],
  ['UNKNOWN_VARIABLE', 'key', /message.body.order/, listening({}, { key: '${message.order}' })],
  ['INVALID_TRIGGER', 'correlationId', /first message/, instant([{ exchange, correlationId: 'message.body.id' }])],
  [
    'INVALID_TRIGGER',
    'params',
    /requires "b"/,
    instant([{ exchange, params: { a: '${now}' } }], { params: { required: ['b'] } }),
  ],
  ['INVALID_TRIGGER', 'signal', /Did you mean "paid"/, listening({}, { signal: 'payd' })],
  ['INVALID_TRIGGER', 'signal', /by key/, listening({ on: { signal: 'paid' } })],
  ['INVALID_TRIGGER', 'signal', /no permission/, listening({ requires: 'approve' })],
  ['INVALID_TRIGGER', 'payload', /No item/, listening({ payload: { type: 'object' } }, { payload: 1 })],
  ['SENSITIVE_EXPOSED', 'correlationId', /shown/, instant([{ exchange, correlationId: '${message.body.card}' }], card)],
  ['SENSITIVE_EXPOSED', 'key', /shown/, awaitingPayment([paid], { sensitive: ['results.paid.order'] })],
  [
    'SENSITIVE_EXPOSED',
    'params',
    /second place/,
    instant([{ exchange, params: { card: '${message.body.pan}', all: '${message.body}' } }], card),
  ],
  ['CYCLE_MAY_SPIN', 'event', /emits "a.b"/, sending({ emit: 'a.b' }, { event: '#' })],
  ['CYCLE_MAY_SPIN', 'event', /emits "a.b"/, sending({ name: 'c', plan: sending({ emit: 'a.b' }) }, { event: 'a.*' })],
  ['CYCLE_MAY_SPIN', 'exchange', /publishes "a.b"/, sending(publishing('a.b'), { exchange })],
  ['CYCLE_MAY_SPIN', 'exchange', /publishes/, sending(publishing('a.${params.b}'), { exchange, routingKey: 'a.b.*' })],
])('%s at %s: %s', (code, field, message, definition) => {
  const path = `triggers[${definition.triggers.length - 1}].${field}`;
  expect(findingsOf(definition)).toEqual([{ code, path, message: expect.stringMatching(message) }]);
});

test.each([
  instant([{ exchange: 'amq.topic', when: "timestamp(message.body.at) > now - duration('1h')" }]),
  instant([{ ...hook, when: 'message.body.lines.all(line, line.count > 0)', correlationId: '${message.id}' }], card),
  awaitingPayment([paid], { sensitive: ['results.paid.card'] }),
  sending({ emit: 'a.b.c' }, { event: 'a.*' }),
  sending(publishing('payment.${params.kind}'), { exchange, routingKey: 'order.#' }),
])('a sound trigger has no findings: %#', (definition) => {
  expect(findingsOf(definition)).toEqual([]);
});

test('a pattern matches as its definition says, and quickly', () => {
  const byDefinition = ([part, ...parts]: string[], words: string[]): boolean => {
    if (part === undefined) return words.length === 0;
    if (part === '#' && byDefinition(parts, words)) return true;
    if (words.length === 0 || !['*', '#', words[0]].includes(part)) return false;
    return byDefinition(part === '#' ? [part, ...parts] : parts, words.slice(1));
  };
  const listOf = (...words: string[]) => fc.array(fc.constantFrom(...words), { maxLength: 5 });
  fc.assert(
    fc.property(listOf('a', 'b', 'a*', '*', '#'), listOf('a', 'b', 'a*', '*'), (parts, words) => {
      expect(matchesTopic(parts.join('.'), words.join('.'))).toBe(byDefinition(parts, words));
    }),
    { numRuns: 2000 },
  );
  expect(matchesTopic(`${'#.a.'.repeat(60)}b`, `${'a.'.repeat(120)}c`)).toBe(false);
});
