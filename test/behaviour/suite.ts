/**
 * The behaviour that every way to run plans must agree on, written once. A scenario never asks which target it is on.
 * A service's clock runs on between a scenario's steps, so scenarios use minutes and hours, which that cannot add up to.
 */
import { children } from './scenarios/children.ts';
import { failures } from './scenarios/failures.ts';
import { limits } from './scenarios/limits.ts';
import { queueTriggers, starting } from './scenarios/starting.ts';
import { triggers } from './scenarios/triggers.ts';
import { waiting } from './scenarios/waiting.ts';
import { stageOn } from './stage.ts';
import type { Target } from './targets/target.ts';

export function behaviourOf(target: Target) {
  const groups = { starting, limits, children, failures, waiting, triggers };
  if (target.hasQueueTriggers) groups['queue triggers'] = queueTriggers;
  for (const [name, scenarios] of Object.entries(groups)) {
    describe(name, () => scenarios((title, body) => test(title, () => body(stageOn(target)))));
  }
}
