import { onEmbedded, unique } from '../support/index.ts';
import { using } from './given.ts';
import { listTests } from './lists.ts';
import { purgeTests } from './purge.ts';
import { whyTests } from './why.ts';

onEmbedded('insight', (setup) => {
  whyTests(setup);
  listTests(setup);
  purgeTests(setup);

  test('an ended pipeline stays while its last message waits for a poll', async () => {
    const itemActions = [{ queueName: unique('last'), addressName: 'tell' }];
    const pipeline = await using(setup).start({
      items: [{ fromState: 'INIT', stateName: 'END', on: 'done', itemActions }],
    });
    expect((await setup.api.post(`/pipeline/${pipeline.id}/purge`, {})).status).toBe('WRONG_PHASE');
  });
});
