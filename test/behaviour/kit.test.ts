import { behaviourOf } from './suite.ts';
import { kitTarget } from './targets/kit.ts';

describe('behaviour, in the test kit', () => behaviourOf(kitTarget));
