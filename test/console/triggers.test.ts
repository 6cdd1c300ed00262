import { awaitingPayment, plansOn } from '../triggers/support.ts';
import { expectAccessible, inBrowser, sees } from './visit.ts';

inBrowser("a plan's triggers", (suite) => {
  test('are listed with their sources, guards and effects, as text', async () => {
    const key = '${message.body.order}';
    const { id } = await plansOn(suite.service.api).register(
      awaitingPayment([
        { cron: '30 2 1 1 *', timeZone: null },
        { exchange: '<b>commerce</b>', routingKey: 'order.*', when: 'message.body.total > 0', correlationId: key },
        { webhook: 'psp', verify: 'stripe', signal: 'paid', key },
      ]),
    );
    const page = await suite.visit(`/plans/${id}?view=triggers`);
    await sees(page, 'Schedule');

    expect((await page.getByRole('row').allInnerTexts()).slice(1).map((row) => row.split('\t'))).toEqual([
      ['Schedule', '30 2 1 1 * (UTC)', 'Always', 'Starts a pipeline'],
      ['Exchange', '<b>commerce</b> (order.*)', 'message.body.total > 0', `Starts a pipeline, once for each ${key}`],
      ['Webhook', 'POST /api/workflow/hook/psp (stripe)', 'Always', `Signals paid at ${key}`],
    ]);
    await expectAccessible(page);
  });
});
