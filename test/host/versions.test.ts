import { echo } from '../integrations/support.ts';
import { onReal, unique } from '../support/index.ts';
import { folderWith, spawnHost } from './support.ts';

onReal("the host's plan versions", (setup) => {
  test('only an edit makes an earlier body the newest version', async () => {
    const name = unique('plan');
    const body = (output: string) => ({ name, planDefinition: echo({ output }) });
    for (const output of ['old', 'new']) await setup.api.send('/plan/register', body(output));
    const folder = folderWith({ 'shop.plan.json': body('old') });
    const host = spawnHost(setup, folder.directory);
    let starts = 0;
    const outputOnceStarted = async () => {
      await host.says('Module started', 'shop', ++starts);
      return setup.api.send(`/run/${name}`, {});
    };
    expect(await outputOnceStarted()).toBe('new');

    folder.save('shop.config.yaml', 'concurrency: 2');
    expect(await outputOnceStarted()).toBe('new');
    for (const output of ['edited', 'old']) {
      folder.save('shop.plan.json', body(output));
      expect(await outputOnceStarted()).toBe(output);
    }
  });
});
