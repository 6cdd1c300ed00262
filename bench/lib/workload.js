// The job that every contestant does: 200 bytes of JSON in, and three steps that each add one key.

const INPUT_BYTES = 200;

export const STEPS = ['step1', 'step2', 'step3'];

export function inputFor(run) {
  const frame = `{"run":${run},"text":""}`;
  return { run, text: 'x'.repeat(INPUT_BYTES - frame.length) };
}

/** The value that a step adds. It builds on the step before, so a skipped, reordered or misrouted step shows. */
export function work(step, data) {
  return data[STEPS[STEPS.indexOf(step) - 1] ?? 'run'] + 1;
}

/** Runs the steps in order, each through `call(step, data)`. */
export async function runSteps(input, call) {
  const data = { ...input };
  for (const step of STEPS) data[step] = await call(step, data);
  return data;
}

export function checkOutput(input, output) {
  const right =
    output?.run === input.run &&
    output.text === input.text &&
    STEPS.every((step, index) => output[step] === input.run + index + 1) &&
    Object.keys(output).length === Object.keys(input).length + STEPS.length;
  if (!right) throw new Error(`Run ${input.run} ended with a wrong result: ${JSON.stringify(output)}`);
}
