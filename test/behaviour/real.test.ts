import { onReal } from '../support/index.ts';
import { behaviourOf } from './suite.ts';
import { serviceTarget } from './targets/service.ts';

onReal('behaviour', (setup) => behaviourOf(serviceTarget(setup)), {}, { clock: true });
