import { eventually, poll } from '../support/index.ts';
import { button, expectAccessible, inBrowser, panel, sees, throughDialog, typePlan } from './visit.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const BIG = '3544790567247868102';

const claims = (approved = 'APPROVED') => `{"name": "claims", "planDefinition": {
  "params": {"type": "object", "properties": {"account": {"type": "integer"}}, "required": ["account"]},
  "items": [
    {"fromState": "INIT", "stateName": "REVIEW", "on": "done"},
    {"fromState": "REVIEW", "stateName": "APPROVED", "set": {"rate": 1.10, "ledger": ${BIG}},
     "form": {"type": "object", "properties": {"note": {"type": "string", "title": "Note"}}, "required": ["note"]},
     "itemActions": [{"queueName": "claims", "addressName": "pay"}]},
    {"fromState": "${approved}", "stateName": "PAID", "on": "done"}]}}`;

inBrowser('the console', (suite) => {
  test('takes a plan from the editor through a start and an approval to its end', async () => {
    const { api } = suite.service;
    const page = await suite.visit('/');
    await sees(page, `curl ${api.url}/api/workflow/plan/register`);
    await page.getByRole('link', { name: 'the editor' }).click();

    await typePlan(page, '{"name": "claims",}');
    await sees(page.getByLabel('Findings'), /JSON/);
    await typePlan(page, claims('APROVED'));
    await page
      .getByLabel('Findings')
      .getByRole('button', { name: /APROVED/ })
      .first()
      .waitFor();
    await page.locator('.cm-lintRange').first().waitFor();
    await expectAccessible(page);
    await typePlan(page, claims());
    await sees(page, 'The checker finds nothing wrong.');
    await sees(panel(page, 'Graph'), 'PAID');
    await throughDialog(page, 'Register', 'Register');

    await throughDialog(page, 'Start a pipeline', 'Start', { account: BIG, 'Correlation id': 'claim-1' });
    await sees(panel(page, 'Why'), 'for a person');
    await page.getByRole('link', { name: /Inbox/ }).click();
    await page.getByLabel('Note').fill('Receipts are in order');
    await sees(panel(page, 'claim-1'), BIG);
    await expectAccessible(page);
    await button(page, 'Shift to APPROVED').click();
    await sees(page, 'Nothing waits for a person');

    await page.getByRole('link', { name: 'claim-1' }).click();
    await sees(panel(page, 'Why'), 'pay');
    poll(api, 'claims', ({ taskId }) => api.send('/task/complete', { taskId }));
    await sees(panel(page, 'Why'), 'Completed in PAID');
    const { text } = await api.get('/pipeline?correlationId=claim-1');
    expect(text).toContain(`"params":{"account":${BIG},"rate":1.10,"ledger":${BIG}}`);
    expect(text).toContain('"APPROVED":{"note":"Receipts are in order"}');

    await sees(panel(page, 'Data'), '1.10');
    await panel(page, 'Timeline')
      .getByRole('button', { name: /REVIEW/ })
      .click();
    expect(await panel(page, 'Params at step 1').getByRole('listitem').allInnerTexts()).toEqual([`account ${BIG}`]);
  });

  test('finds a stuck pipeline by its order id, tells why, and retries it', async () => {
    const { api } = suite.service;
    const items = [
      { fromState: 'INIT', stateName: MARKUP, itemActions: [{ queueName: 'orders', addressName: 'ship' }] },
      { fromState: MARKUP, stateName: 'constructor', on: null, itemActions: null },
    ];
    await api.send('/plan/register', { name: `<b>orders`, planDefinition: { searchable: ['orderId'], items } });
    poll(api, 'orders', ({ taskId, attempt }) =>
      attempt === 1
        ? api.send('/task/fail', { taskId, attempt, retryable: false, error: { message: `No stock ${MARKUP}` } })
        : api.send('/pipeline/shift', { pipelineId: id, taskId, toState: 'constructor' }),
    );
    await api.send('/pipeline/init', { planName: '<b>orders', params: { orderId: 41 } });
    const params = `{"orderId": 42, "__proto__": "${MARKUP}"}`;
    const { id } = await api.send(
      '/pipeline/init?wait=10s',
      `{"planName": "<b>orders", "toState": "${MARKUP}", "params": ${params}}`,
    );

    const page = await suite.visit('/dead-tasks', { colorScheme: 'dark' });
    await sees(page, `No stock ${MARKUP}`);
    await page.keyboard.press('/');
    await page.keyboard.type('42\n');
    await page.getByTitle(id).waitFor();
    await sees(page.getByRole('table'), 'stuck');
    expect(page.url()).toBe(`${api.url}/pipelines?q=42`);
    expect(await page.locator('tbody tr').count()).toBe(1);
    await expectAccessible(page);

    await page.getByTitle(id).press('Enter');
    await sees(panel(page, 'Why'), `No stock ${MARKUP}`);
    await sees(panel(page, 'Route'), MARKUP);
    await sees(panel(page, 'Data'), `__proto__ "${MARKUP}"`);
    expect(await page.locator('main img, main b').count()).toBe(0);
    await expectAccessible(page);
    await panel(page, 'Data').getByText('Error', { exact: true }).click();
    await sees(panel(page, 'Data'), 'No stock');
    await throughDialog(page, 'Retry', 'Retry the pipeline', { Reason: 'Restocked' });
    await sees(panel(page, 'Why'), 'Completed in constructor');
    await sees(panel(page, 'Data'), 'orderId');
    await sees(panel(page, 'Timeline'), 'Restocked');
    await sees(panel(page, 'Timeline'), 'attempt 2');
  });

  test('retries a dead task, and sends a signal', async () => {
    const { api } = suite.service;
    const items = [
      { fromState: 'INIT', stateName: 'ASKING', on: 'done', itemActions: [{ queueName: 'asks', addressName: 'ask' }] },
      { fromState: 'ASKING', stateName: 'ANSWERED', on: { signal: 'answer' } },
    ];
    await api.send('/plan/register', { name: 'asking', planDefinition: { items } });
    const { received } = poll(
      api,
      'asks',
      ({ taskId, attempt }) =>
        attempt === 1 &&
        api.send('/task/fail', { taskId, attempt, retryable: false, error: { message: 'Nobody home' } }),
    );
    const { id } = await api.send('/pipeline/init?wait=10s', { planName: 'asking' });

    const page = await suite.visit('/dead-tasks');
    await throughDialog(page, 'Retry', 'Retry the task');
    await eventually(() => expect(received.map(({ task }) => task.attempt)).toEqual([1, 2]));

    await page.goto(`/pipelines/${id}`);
    await throughDialog(page, 'Signal', 'Send the signal', { Payload: '{yes}' });
    await sees(page.getByRole('alert'), 'The payload is not valid JSON');
    await page.getByLabel('Payload').fill(BIG);
    await button(page, 'Send the signal').click();
    await sees(panel(page, 'Why'), 'Completed in ANSWERED');
    expect((await api.get(`/pipeline/${id}`)).text).toContain(`"answer":${BIG}`);
  });

  test('offers for each dead task the retry that works, and names its pipeline by its key', async () => {
    const { api } = suite.service;
    const does = (addressName: string) => [{ queueName: 'doomed', addressName, retry: { maxAttempts: 1 } }];
    const items = [
      { fromState: 'INIT', stateName: 'TRYING', on: 'done', itemActions: does('attempt') },
      { fromState: 'TRYING', stateName: 'DONE', on: 'done' },
      { fromState: 'TRYING', stateName: 'EXCUSED', on: 'failed', when: 'params.ref == "R-2"' },
    ];
    const unbuilt = { queueName: 'doomed', addressName: 'unbuilt', input: '${params.ref * 2}' };
    const planDefinition = { searchable: ['ref'], items, onFailure: [...does('apologise'), unbuilt] };
    await api.send('/plan/register', { name: 'doomed', planDefinition });
    const { received } = poll(api, 'doomed', ({ taskId, attempt }) =>
      api.send('/task/fail', { taskId, attempt, error: { message: 'No luck' } }),
    );
    for (const ref of ['R-1', 'R-2']) await api.send('/pipeline/init', { planName: 'doomed', params: { ref } });

    const page = await suite.visit('/dead-tasks');
    await page.clock.install();
    await page.reload();
    const row = (name: RegExp) => page.getByRole('row', { name });
    await sees(row(/attempt .* R-2 completed/), 'Cannot be retried');
    await sees(row(/unbuilt .* R-1 failed/), 'Cannot be retried');
    const asked = [];
    page.on('request', (request) => asked.push(request.url()));
    await Promise.all([page.waitForResponse(/status=dead/), page.clock.fastForward(20_000)]);
    expect(asked.filter((url) => url.includes('/pipeline/'))).toEqual([]);
    await button(row(/attempt .* R-1 failed/), 'Retry').click();
    await button(page, 'Retry the pipeline').waitFor();
    await page.keyboard.press('Escape');
    await button(row(/apologise .* R-1 failed/), 'Retry').click();
    await button(page, 'Retry the task').click();
    await eventually(() => expect(received[3]?.task).toMatchObject({ addressName: 'apologise', attempt: 2 }));

    await page.getByRole('link', { name: 'Pipelines' }).click();
    await page.getByLabel('Select R-2').waitFor();
  });

  test('shows an answer that a later one has replaced', async () => {
    const { api } = suite.service;
    const items = [
      { fromState: 'INIT', stateName: 'ASKED', on: 'done' },
      { fromState: 'ASKED', stateName: 'ANSWERED', form: { type: 'object' } },
      { fromState: 'ANSWERED', stateName: 'ASKED' },
    ];
    await api.send('/plan/register', { name: 'twice', planDefinition: { items } });
    const { id: pipelineId } = await api.send('/pipeline/init', { planName: 'twice' });
    const shifts = [['ANSWERED', { note: 'At first' }], ['ASKED'], ['ANSWERED', { note: 'On second thoughts' }]];
    for (const [toState, result] of shifts) await api.send('/pipeline/shift', { pipelineId, toState, result });

    const page = await suite.visit(`/pipelines/${pipelineId}`);
    const timeline = panel(page, 'Timeline');
    await timeline
      .getByRole('button', { name: /Results ANSWERED · by anonymous/ })
      .first()
      .click();
    await sees(timeline, 'At first');
    await timeline.getByRole('button', { name: /3 ASKED/ }).click();
    await button(panel(page, 'Params at step 3'), 'Results').click();
    await sees(panel(page, 'Results at step 3'), 'On second thoughts');
    await expectAccessible(page);
  });

  test('skips a step, and stops an undo, only where a box is ticked', async () => {
    const { api } = suite.service;
    const charge = {
      queueName: 'tills',
      addressName: 'charge',
      compensate: { queueName: 'tills', addressName: 'refund' },
    };
    const items = [
      { fromState: 'INIT', stateName: 'CHARGING', itemActions: [charge] },
      { fromState: 'CHARGING', stateName: 'PAID', on: 'done' },
      { fromState: 'PAID', stateName: 'CLOSED', commit: true },
    ];
    await api.send('/plan/register', { name: 'tills', planDefinition: { items } });
    const forced = await api.send('/pipeline/init', { planName: 'tills' });
    const page = await suite.visit(`/pipelines/${forced.id}`, { refusals: [409] });
    await panel(page, 'Route').locator('text', { hasText: '(commit)' }).waitFor();
    await button(page, 'Force').click();
    await page.getByLabel('To state').selectOption('CHARGING');
    await page.getByLabel('Reason').fill('Paid in cash');
    await button(page, 'Force the pipeline').click();
    await sees(page.getByRole('alert'), /would skip "charge".*tick the box above/);
    await page.getByLabel("Skip the state's own steps").check();
    await button(page, 'Force the pipeline').click();
    await sees(panel(page, 'Timeline'), 'skipping charge');

    const { id } = await api.send('/pipeline/init', { planName: 'tills', toState: 'CHARGING' });
    const [{ taskId }] = await api.send('/task/poll', { queueName: 'tills' });
    await api.send('/task/complete', { taskId });
    await page.goto(`/pipelines/${id}`);
    await throughDialog(page, 'Cancel', 'Cancel the pipeline');
    await sees(page.locator('.page-head'), 'compensating');
    await button(page, 'Cancel').click();
    await page.getByLabel('Do not undo finished work').check();
    await button(page, 'Cancel the pipeline').click();
    await sees(panel(page, 'Why'), 'Cancelled in PAID');
    await sees(panel(page, 'Timeline'), 'without undo');
  });

  test('finds a signal that waits, and deletes it', async () => {
    const { api } = suite.service;
    for (const key of ['INV-1', 'INV-2']) await api.send('/pipeline/signal', { key, name: 'paid', payload: MARKUP });
    const page = await suite.visit('/signals');
    await sees(page, 'INV-2');
    await expectAccessible(page);
    await page.getByLabel('Key').fill('INV-2');
    await button(page, 'Find').click();
    await page.getByText('INV-1').waitFor({ state: 'detached' });
    await throughDialog(page, 'Delete', 'Delete the signal');
    await sees(page, 'No such signal waits');
    expect(await api.list('/signal')).toMatchObject([{ key: 'INV-1' }]);
  });

  test('moves a large graph by dragging, by its buttons and by the keyboard', async () => {
    const states = ['INIT', ...Array.from({ length: 40 }, (_, index) => `STEP${index}`)];
    const items = states.slice(1).map((stateName, index) => ({ fromState: states[index], stateName }));
    const { id } = await suite.service.api.send('/plan/register', { name: 'long', planDefinition: { items } });
    const page = await suite.visit(`/plans/${id}`);
    const graph = page.getByLabel("The plan's graph");
    const state = (name: string) => graph.getByRole('link', { name });
    const isInView = async (name: string) => {
      const [box, frame] = [await state(name).boundingBox(), await graph.boundingBox()];
      return box.y > frame.y - 1 && box.y + box.height < frame.y + frame.height + 1;
    };
    expect([await isInView('INIT'), await isInView('STEP39')]).toEqual([true, false]);

    const { x, y } = await state('STEP3 ').first().boundingBox();
    await page.mouse.move(x + 20, y + 10);
    await page.mouse.down();
    await page.mouse.move(x + 20, y - 100);
    await page.mouse.up();
    await eventually(async () => expect(await isInView('INIT')).toBe(false));
    expect(page.url()).toContain(id);

    await state('STEP38').press('Tab');
    await eventually(() => isInView('STEP39'));
    await button(page, 'Show the whole plan').click();
    await eventually(async () => (await isInView('INIT')) && isInView('STEP39'));
  });

  test('lists a state from the map, and acts on as many as it counted', async () => {
    const { api } = suite.service;
    const items = [
      { fromState: 'INIT', stateName: 'WAITING' },
      { fromState: 'WAITING', stateName: 'DONE' },
    ];
    const plan = await api.send('/plan/register', { name: 'bulk', planDefinition: { items } });
    const start = (toState?: string) => api.send('/pipeline/init', { planName: 'bulk', toState });
    await Promise.all([start('WAITING'), start('WAITING'), start()]);

    const page = await suite.visit('/');
    await panel(page, 'Plans').waitFor();
    await expectAccessible(page);
    await page.getByRole('link', { name: 'bulk', exact: true }).click();
    const state = panel(page, 'Live map').getByRole('link', { name: /WAITING oldest .* 2/ });
    await state.waitFor();
    await expectAccessible(page);
    await state.click();
    await throughDialog(page, 'Cancel', 'Count them');
    await button(page, 'Cancel 2 pipelines').waitFor();
    const late = await start('WAITING');
    await button(page, 'Cancel 2 pipelines').click();
    await sees(page, '2 of 2');
    expect((await api.read(`/plan/${plan.id}/stats`)).phases).toMatchObject({ cancelled: 2, running: 2 });
    expect((await api.read(`/pipeline/${late.id}`)).phase).toBe('running');
  });

  test('rehearses an edit, keeps its digits, and migrates a pipeline to it', async () => {
    const { api } = suite.service;
    const body = (state: string) => `{"name": "edited", "planDefinition": {"output": [1.10, ${BIG}], "items": [
      {"fromState": "INIT", "stateName": "${state}", "on": "done"}, {"fromState": "${state}", "stateName": "DONE"}]}}`;
    const first = await api.send('/plan/register', body('OLD'));
    const { id } = await api.send('/pipeline/init', { planName: 'edited' });

    const page = await suite.visit(`/editor?from=${first.id}`);
    await sees(page, 'The checker finds nothing wrong.');
    const shown = await page.getByLabel('Plan JSON').innerText();
    await typePlan(page, shown.replaceAll('OLD', 'NEW'));
    await sees(panel(page, 'Graph'), 'NEW');
    await throughDialog(page, 'Rehearse', 'Rehearse');
    await sees(page, '1 could not be migrated');
    await page.keyboard.press('Escape');
    await throughDialog(page, 'Register', 'Register');
    await button(page, 'Versions').click();
    await sees(page, /^\+\s+"stateName": "NEW"/);
    expect((await api.get('/plan?name=edited&limit=1')).text).toContain(`"output":[1.10,${BIG}]`);

    await page.goto(`/pipelines/${id}`);
    await button(page, 'Migrate').click();
    await page.getByLabel('To version').selectOption('Version 2');
    await page.getByLabel('State map').fill('{"OLD": "NEW"}');
    await button(page, 'Migrate the pipeline').click();
    await eventually(async () => expect((await api.read(`/pipeline/${id}`)).currentStatus).toBe('NEW'));
    await sees(page, 'edited v2');
  });
});
