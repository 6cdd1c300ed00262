import { onEmbedded } from '../support/index.ts';
import { behaviourOf } from './suite.ts';
import { serviceTarget } from './targets/service.ts';

onEmbedded('behaviour', (setup) => behaviourOf(serviceTarget(setup)), {}, { clock: true });
