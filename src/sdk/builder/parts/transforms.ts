/** The steps whose program is part of the plan, and is run by a ready-made consumer. */
import { defineTask } from '../../task.ts';
import type { Step } from './steps.ts';
import { destinationOf, type StepOptions } from './targets.ts';

export interface TransformOptions<Within> extends StepOptions<Within> {
  /** The consumer's name in the host's config. Default: `jq` or `script`. */
  queue?: string;
}

export function transformStep(
  language: 'jq' | 'script',
  name: string,
  input: (scope: never) => unknown,
  program: string,
  { queue = language, output: _typeOnly, ...options }: TransformOptions<never> & { output?: unknown } = {},
): Step {
  const destination = destinationOf(defineTask({ queue, address: 'run' }));
  return { name, destination, input: (scope: never) => ({ program, input: input(scope) }), options };
}
