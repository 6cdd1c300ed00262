import { useService } from './helpers.ts';

const context = useService();

test.each([
  ['object', null, 'INVALID_PARAMS'],
  ['object', undefined, null],
  ['null', null, null],
])('a form of type %s, given the result %s, answers %s', async (type, result, status) => {
  const { id: planId } = await context.register({ items: [{ fromState: 'INIT', stateName: 'DONE', form: { type } }] });
  const { id: pipelineId } = await context.api.send('/pipeline/init', { planId });
  expect((await context.api.post('/pipeline/shift', { pipelineId, toState: 'DONE', result })).status).toBe(status);
});
