import { useService } from '../http/helpers.ts';

const context = useService();
const AMOUNT = '{"minimum":0.0,"maximum":9007199254740993,"multipleOf":0.010,"default":1e2,"title":"$& $1"}';

beforeAll(() => {
  const items = '[{"fromState":"INIT","stateName":"DONE","on":"done"}]';
  const definition = `{"items":${items},"mcp":true,"output":"\${params}","params":{"properties":{"amount":${AMOUNT}}}}`;
  return context.api.send('/plan/register', `{"name":"pay","planDefinition":${definition}}`);
});

/** As text, since the official client rounds numbers in both directions. */
async function send(method: string, params: string): Promise<string> {
  const body = `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`;
  return (await fetch(new URL('/mcp', context.service.url), { method: 'POST', body })).text();
}

const call = async (name: string, params: string) =>
  JSON.parse(await send('tools/call', `{"name":"${name}","arguments":${params}}`)).result.content[0].text;

test("a listing has a schema's numbers as they were written", async () => {
  expect(await send('tools/list', '{}')).toContain(`"amount":${AMOUNT}`);
});

test('arguments, outputs, statuses and refusals keep their digits', async () => {
  const params = '{"amount":9007199254740992.10,"id":3544790567247868102,"huge":1e999}';
  expect(await call('pay', params)).toBe(params);
  const [{ id }] = await context.api.list('/pipeline?planName=pay');
  expect(await call('shiftline_status', `{"pipelineId":"${id}"}`)).toContain(`"output":${params}`);
  expect(await call('pay', '{"amount":9007199254740993.01}')).toContain('must be <= 9007199254740993.');
});
