import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, unique } from '../support/index.ts';
import { button, expectAccessible, inBrowser, panel, sees, throughDialog } from './visit.ts';

const SENT_WITHIN_MS = 500;
const form = { type: 'object', properties: { note: { type: 'string', title: 'Note' } } };
const items = [
  { fromState: 'INIT', stateName: 'REVIEW' },
  { fromState: 'REVIEW', stateName: 'APPROVED', form },
  { fromState: 'REVIEW', stateName: 'REJECTED', form },
  { fromState: 'APPROVED', stateName: 'PAID', form },
  { fromState: 'APPROVED', stateName: 'REVIEW', form },
  { fromState: 'APPROVED', stateName: 'PAID', on: { signal: 'paid' } },
];

/** The second half of a slow double click, which comes down on `target`. */
async function secondClick(page, target) {
  await eventually(() => target.isEnabled());
  await target.hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

/** A tap that the browser takes for a first one, as soon as the next case's button is there. */
const secondTap = (page) =>
  page.evaluate(`new Promise((resolve) => new MutationObserver((_, observer) => {
    const target = document.querySelector('h2')?.textContent === 'next' && document.querySelector('.decision [type=submit]');
    if (target) resolve([observer.disconnect(), target.click()]);
  }).observe(document.body, { childList: true, subtree: true }))`);

inBrowser('the console acts on what it showed', (suite) => {
  let planName: string;
  let planId: string;
  const send = (path: string, body = {}) => suite.service.api.send(path, body);
  const start = async (toState?: string, correlationId?: string) =>
    (await send('/pipeline/init', { planName, toState, correlationId })).id;
  const shift = (pipelineId: string, toState: string, result = {}) =>
    send('/pipeline/shift', { pipelineId, toState, result });
  const read = (field: string, ids: string[]) =>
    Promise.all(ids.map(async (id) => (await suite.service.api.read(`/pipeline/${id}`))[field]));
  /** The page goes on showing what it last read. */
  const stopRefreshing = (page) => page.route(/\/pipeline\/PPLN-[^/]*(\/why)?$/, () => {});
  beforeEach(async () => {
    planName = unique('cases');
    planId = (await send('/plan/register', { name: planName, planDefinition: { items } })).id;
  });
  // The inbox holds the cases of every plan.
  afterEach(async () => {
    for (const { id } of await suite.service.api.list('/pipeline?phase=running')) await send(`/pipeline/${id}/cancel`);
  });

  test('a bulk act states its filter, and takes only the counted pipelines that still match', async () => {
    const joining = await Promise.all(Array.from({ length: 5 }, () => start()));
    const [staying, leaving] = [await start('REVIEW'), await start('REVIEW')];
    const page = await suite.visit(`/pipelines?planName=${planName}&state=REVIEW`);
    await throughDialog(page, 'Cancel', 'Count them');
    await button(page, 'Cancel 2 pipelines').waitFor();
    await Promise.all([...joining.map((id) => shift(id, 'REVIEW')), shift(leaving, 'APPROVED')]);
    await sees(page.getByRole('dialog'), `plan: ${planName}, state: REVIEW`);
    await button(page, 'Cancel 2 pipelines').dblclick();
    await sees(page, '1 of 2');
    expect(await read('phase', [staying, leaving, ...joining])).toEqual(['cancelled', ...Array(6).fill('running')]);
    expect((await suite.service.api.list('/job')).filter((job) => job.filter.planName === planName)).toHaveLength(1);
  });

  test('ticked rows that have since changed are left out', async () => {
    const ids = [await start('REVIEW'), await start('REVIEW'), await start('REVIEW')];
    const page = await suite.visit(`/pipelines?planName=${planName}`);
    await page.getByLabel('Select all that are shown').check();
    await shift(ids[0], 'APPROVED');
    await throughDialog(page, 'Cancel', 'Count them');
    await sees(page, 'Left out: 1');
    await shift(ids[1], 'APPROVED');
    await button(page, 'Cancel 2 pipelines').click();
    await eventually(async () => expect(await read('phase', ids)).toEqual(['running', 'running', 'cancelled']));
  });

  test('a search that is typed and not applied blocks acts on the whole filter', async () => {
    await Promise.all([start('REVIEW', 'wanted'), start('REVIEW')]);
    const page = await suite.visit(`/pipelines?planName=${planName}`);
    await sees(page, 'All that match');
    await page.getByLabel('Search', { exact: true }).fill('wanted');
    expect(await button(page, 'Cancel').isDisabled()).toBe(true);
    await page.getByLabel('Phase').selectOption('running');
    await sees(page, 'Press Enter to apply the search');
    await page.getByLabel('Search', { exact: true }).press('Enter');
    await eventually(async () => expect(await page.locator('tbody tr').count()).toBe(1));
  });

  test.each(['Force', 'Cancel'])('%s is refused by the service once the pipeline has moved', async (act) => {
    const id = await start('REVIEW');
    const page = await suite.visit(`/pipelines/${id}`, { refusals: [409] });
    await button(page, act).click();
    if (act === 'Force') await page.getByLabel('To state').selectOption('REJECTED');
    await page.getByLabel('Reason').fill('Withdrawn');
    await stopRefreshing(page);
    await shift(id, 'APPROVED');
    await button(page, `${act} the pipeline`).click();
    await sees(page.getByRole('alert'), /is (now )?running in "?APPROVED/);
    expect(await suite.service.api.read(`/pipeline/${id}`)).toMatchObject({ phase: 'running', sequence: 2 });
  });

  test('the inbox keeps a form to its visit, and says who decided first', async () => {
    const id = await start('REVIEW');
    const page = await suite.visit(`/inbox?id=${id}`);
    await button(page, 'REJECTED').click();
    await page.getByLabel('Note').fill('No receipts');
    const place = await button(page, 'Shift to REJECTED').boundingBox();
    await shift(id, 'APPROVED');
    await sees(page.getByRole('alert'), /anonymous decided first, and moved it from REVIEW to APPROVED/);
    await page.mouse.click(place.x + 10, place.y + 10);
    await expectAccessible(page);

    await shift(id, 'REVIEW');
    await sees(page.getByRole('alert'), /from REVIEW to APPROVED.* now running in REVIEW/);
    expect(await button(page, 'Shift to REJECTED').isDisabled()).toBe(true);
    expect(await page.getByLabel('Note').inputValue()).toBe('No receipts');
    await button(page, 'Show what it waits for now').click();
    await button(page, 'Shift to APPROVED').click();
    await eventually(async () => expect(await read('sequence', [id])).toEqual([4]));
  });

  test("a shift's dialog outlives its button, and says who decided first", async () => {
    const id = await start('REVIEW');
    const page = await suite.visit(`/pipelines/${id}`);
    await button(page, 'Shift to REJECTED').click();
    await shift(id, 'APPROVED');
    await panel(page, 'Why').getByText('Shift to PAID').waitFor();
    await sees(page.getByRole('dialog'), 'anonymous decided first');
    expect(await button(page.getByRole('dialog'), 'Shift to REJECTED').isDisabled()).toBe(true);
  });

  test('a signal is refused by the service once the pipeline has moved', async () => {
    const id = await start('REVIEW');
    const page = await suite.visit(`/pipelines/${id}`, { refusals: [409] });
    await button(page, 'Signal').click();
    await stopRefreshing(page);
    await shift(id, 'APPROVED');
    await button(page, 'Send the signal').click();
    await sees(page.getByRole('alert'), /is (now )?running in "?APPROVED/);
    expect(await read('currentStatus', [id])).toEqual(['APPROVED']);
  });

  test('a form says who cancelled its pipeline', async () => {
    const id = await start('REVIEW');
    const page = await suite.visit(`/inbox?id=${id}`);
    await page.getByLabel('Note').waitFor();
    await send(`/pipeline/${id}/cancel`, { reason: 'Withdrawn' });
    await sees(page.getByRole('alert'), /anonymous acted first, with Cancel .* now cancelled in REVIEW .*Withdrawn/);
    expect(await button(page, 'Shift to APPROVED').isDisabled()).toBe(true);
  });

  test.each(['click', 'tap'])('a second %s on Reject does not decide the next case', async (kind) => {
    const [next, first] = [await start('REVIEW', 'next'), await start('REVIEW', 'first')];
    const page = await suite.visit('/inbox');
    const approve = button(panel(page, 'next'), 'Shift to APPROVED');
    await button(panel(page, 'first'), 'REJECTED').click();
    await Promise.all([
      kind === 'click' ? secondClick(page, approve) : secondTap(page),
      button(page, 'Shift to REJECTED').click(),
    ]);
    await sleep(SENT_WITHIN_MS);
    expect(await read('currentStatus', [first, next])).toEqual(['REJECTED', 'REVIEW']);
  });

  test('Start acts once, when it is pressed twice and when its answer is lost', async () => {
    const page = await suite.visit(`/plans/${planId}`, { refusals: [502] });
    const started = async () => (await suite.service.api.list(`/pipeline?planName=${planName}`)).length;
    await button(page, 'Start a pipeline').click();
    await button(page, 'Start').evaluate((start) => [start.click(), start.click()]);
    await page.waitForURL(/PPLN-/);
    expect(await started()).toBe(1);

    await page.goto(`/plans/${planId}`);
    await page.route(/\/(init|batch)/, (route) => route.fetch().then(() => route.fulfill({ status: 502 })));
    await throughDialog(page, 'Start a pipeline', 'Start');
    await page.getByRole('alert').waitFor();
    await page.unrouteAll({ behavior: 'wait' });
    await button(page, 'Start').click();
    await page.waitForURL(/PPLN-/);
    expect(await started()).toBe(2);
  });
});
