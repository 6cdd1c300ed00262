import { initBody, registerBody, shiftBody } from '../../src/api/bodies.ts';
import { parseCommand } from '../../src/api/commands.ts';
import { validate } from '../../src/api/validate.ts';
import { parseJson, stringifyJson } from '../../src/common/json/exact.ts';

const UUID = '019b7a1e-5c3d-7f20-8a41-6d2e9c0b7f15';

function refusalOf(attempt: () => unknown) {
  try {
    attempt();
  } catch (error) {
    return error;
  }
  throw new Error('It was accepted');
}

const planWith = (item: object) => ({
  name: 'p',
  planDefinition: { items: [{ fromState: 'INIT', stateName: 'A', ...item }] },
});

test.each([
  ['{"pipelineId": "x", "tostate": "A"}', 'tostate is not a known field. Did you mean "toState"?'],
  ['{"pipeline_id": "x", "toState": "A"}', 'pipeline_id is not a known field. Did you mean "pipelineId"?'],
  ['{"pipelineId": "x"}', 'toState is required.'],
  ['{"pipelineId": "x", "toState": null}', 'toState is required.'],
  ['{"pipelineId": 7, "toState": "A"}', 'pipelineId must be a string, not a number.'],
  ['{"pipelineId": "x", "toState": "A", "params": []}', 'params must be a JSON object.'],
  ['{"pipelineId": "x", "toState": "A", "attempt": 1.5}', 'attempt must be a whole number.'],
  ['{"pipelineId": "x", "toState": "A", "attempt": 0}', 'attempt must be at least 1.'],
  ['[]', 'The body must be an object, not a list.'],
  ['null', 'The body must be an object, not null.'],
])('%s: %s', (text, message) => {
  expect(refusalOf(() => validate(shiftBody, parseJson(text)))).toMatchObject({ code: 'BAD_REQUEST', message });
});

test.each([
  [{ itemactions: [] }, 'itemactions is not a known field. Did you mean "itemActions"?'],
  [{ on: { After: '2d' } }, 'on.After is not a known field. Did you mean "after"?'],
  [{ on: { signal: 'go', kee: 'k' } }, 'on.kee is not a known field. Did you mean "key"?'],
  [{ on: { after: 5 } }, 'on.after must be a string, not a number.'],
  [{ on: 'Done' }, 'Did you mean "done"?'],
  [{ on: { whenever: 1 } }, 'on must be "done", "failed", {"after"'],
  [{ fromState: ['INIT', 4] }, 'fromState[1] must be a string, not a number.'],
  [
    { itemActions: [{ queuename: 'q', addressName: 'a' }] },
    'queuename is not a known field. Did you mean "queueName"?',
  ],
  [
    { itemActions: [{ plan: { items: [{ fromState: 'INIT', statename: 'A' }] } }] },
    'planDefinition.items[0].itemActions[0].plan.items[0].statename is not a known field. Did you mean "stateName"?',
  ],
])('inside a plan, %j: %s', (item, message) => {
  expect(refusalOf(() => validate(registerBody, planWith(item))).message).toContain(message);
});

test('lists the fields when none is close, and treats __proto__ as any other stranger', () => {
  const { message, details } = refusalOf(() => validate(initBody, parseJson('{"planName": "p", "__proto__": 1}')));
  expect(message).toBe(
    '__proto__ is not a known field. The fields are: planId, planName, params, toState, correlationId.',
  );
  expect(details).toEqual([{ path: '__proto__', message }]);
});

test('keeps its message short however much is wrong', () => {
  const body = { name: 'p', planDefinition: { items: Array(5000).fill({ x: 1 }) } };
  const { message, details } = refusalOf(() => validate(registerBody, body));
  expect(message.length).toBeLessThan(1000);
  expect(details).toHaveLength(20);
});

test('a null field is absent, unless null is a value there, and the input is left alone', () => {
  const text = '{"pipelineId":"x","toState":"A","taskId":null,"result":null,"params":{"a":null,"__proto__":1.10}}';
  const sent = parseJson(text);
  expect(stringifyJson(validate(shiftBody, sent))).toBe(
    '{"pipelineId":"x","toState":"A","params":{"a":null,"__proto__":1.10},"result":null}',
  );
  expect(stringifyJson(sent)).toBe(text);

  const plan = validate(registerBody, planWith({ on: { signal: 'go', key: null }, itemActions: null, when: null }));
  expect(plan.planDefinition.items).toEqual([{ fromState: 'INIT', stateName: 'A', on: { signal: 'go' } }]);
});

describe('parseCommand', () => {
  test('gives bare uuids, and takes the key out of the request', () => {
    const command = { op: 'complete', taskId: `TASK-${UUID.toUpperCase()}`, attempt: null, idempotencyKey: 'k' };
    expect(parseCommand(command)).toEqual({ request: { op: 'complete', taskId: UUID }, idempotencyKey: 'k' });
    expect(parseCommand({ op: 'init', planName: 'p' }).request).toStrictEqual({ op: 'init', plan: { name: 'p' } });
    expect(parseCommand({ op: 'signal', key: 'k', name: 'n' }).request).toEqual({
      op: 'signalByKey',
      key: 'k',
      name: 'n',
    });
  });

  test.each([
    [{ op: 'compleet', taskId: 'x' }, 'BAD_REQUEST', 'Did you mean "complete"?'],
    [{ taskId: 'x' }, 'BAD_REQUEST', 'op is required, and must be one of "init"'],
    [{ Op: 'complete', taskId: 'x' }, 'BAD_REQUEST', 'Op is not a known field. Did you mean "op"?'],
    [{ op: 'init' }, 'BAD_REQUEST', 'must have either planId or planName'],
    [{ op: 'complete', taskId: `PPLN-${UUID}` }, 'NOT_FOUND', 'That is the id of a pipeline.'],
    [{ op: 'complete', taskId: UUID }, 'NOT_FOUND', '"TASK-" and a uuid'],
  ])('refuses %j', (command, code, words) => {
    expect(refusalOf(() => parseCommand(command))).toMatchObject({ code, message: expect.stringContaining(words) });
  });
});
