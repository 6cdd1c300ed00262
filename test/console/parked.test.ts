import { describeReal, eventually, openChannel, realEnv } from '../support/index.ts';
import { button, expectAccessible, inBrowser, sees, throughDialog } from './visit.ts';

describeReal('with a broker', () => {
  const env = {};
  beforeAll(async () => void Object.assign(env, await realEnv()), 120_000);

  inBrowser(
    'the parked messages',
    (suite) => {
      test('are reached from the overview, shown as text, replayed and discarded', async () => {
        const { api } = suite.service;
        await api.send('/plan/register', {
          name: 'any',
          planDefinition: { items: [{ fromState: 'INIT', stateName: 'DONE' }] },
        });
        const channel = await openChannel(suite.service.env.AMQP_URL);
        await channel.assertQueue('shiftline.replies');
        channel.sendToQueue('shiftline.replies', Buffer.from('<b>NaN</b>'), { headers: { tenant: 'acme' } });
        const parkedId = async () => (await api.read('/parked')).items[0]?.id;
        const first = await eventually(parkedId);

        const page = await suite.visit('/');
        await page.getByRole('link', { name: 'See what is parked' }).click();
        await sees(page, /not valid JSON/);
        await expectAccessible(page);
        await button(page, 'Show').click();
        await sees(page, '<b>NaN</b>');
        await sees(page, 'acme');
        await page.keyboard.press('Escape');

        await throughDialog(page, 'Replay', 'Replay the message');
        await eventually(async () => ![first, undefined].includes(await parkedId()));
        await page.reload();
        await throughDialog(page, 'Discard', 'Discard the message');
        await sees(page, 'No message is parked');
      });
    },
    env,
  );
});
