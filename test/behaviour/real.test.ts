import { steps } from '../engine/given.ts';
import { onReal } from '../support/index.ts';
import { stageOn } from './stage.ts';
import { behaviourOf } from './suite.ts';
import { serviceTarget } from './targets/service.ts';

onReal(
  'behaviour',
  (setup) => {
    const target = serviceTarget(setup);
    behaviourOf(target);

    test('a limit with room for more releases its tasks without waiting for a sweep', async () => {
      const { deploy, main, unserved } = stageOn(target);
      const actions = [1, 2, 3, 4, 5, 6, 7, 8].map((max) => unserved(`a${max}`, { concurrency: { max } }));
      const app = await deploy({ [main]: steps(actions) });
      await setup.service.clock.pause();
      await app.expectTasks(await app.start(main), Array(8).fill('open'));
    });
  },
  {},
  { clock: true },
);
