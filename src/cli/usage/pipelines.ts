import { type Command, Option } from 'commander';
import { DATA, defineCall, duration, expect, PLAN, reveal, wait, wholeNumber, withFilter } from './shared.ts';

const UNTIL_AT_REST = 'wait this long for it to end or get stuck';

export function addPipelineCommands(program: Command): void {
  defineCall(program, 'init', 'start a pipeline', [
    `init onboarding --to VALIDATING --params '{"company": "Assam Leaf"}'`,
    'init order --params @order.json --correlation-id A-1001 --wait 30s',
  ])
    .argument('<plan>', PLAN)
    .option('--params <data>', DATA)
    .option('--to <state>', 'shift it there at once')
    .option('--correlation-id <id>', 'your own key: the same init again gives the same pipeline')
    .addOption(wait(UNTIL_AT_REST))
    .action(async (plan, options) => (await import('../commands/init.ts')).init(plan, options));

  defineCall(program, 'run', 'start a pipeline, wait for it, and print its output', ['run quote --params @cart.json'])
    .argument('<name>', "the plan's name")
    .option('--params <data>', DATA)
    .option('--correlation-id <id>', 'your own key: the same run again waits for the same pipeline')
    .addOption(wait('how long to wait').default('30s'))
    .addOption(reveal())
    .action(async (name, options) => (await import('../commands/run.ts')).run(name, options));

  defineCall(program, 'shift', 'shift a pipeline to its next state', [
    `shift PPLN-… APPROVED --result '{"risk": "low"}'`,
  ])
    .argument('<id>', "the pipeline's id")
    .argument('<state>', 'where to')
    .option('--params <data>', `params to add: ${DATA}`)
    .option('--result <data>', "the shift's result, such as a form's answers")
    .option('--task <id>', 'the task that this reports as done')
    .addOption(expect())
    .action(async (id, state, options) => (await import('../commands/shift.ts')).shift(id, state, options));

  defineCall(program, 'signal', 'send a signal to a pipeline, or to a key', [
    `signal PPLN-… paid --payload '{"amount": 40}'`,
    'signal --by-key TRACK-7 delivered',
  ])
    .argument('<target>', "the pipeline's id, or a key with --by-key")
    .argument('<name>', "the signal's name")
    .option('--by-key', 'reach the pipeline that listens for this key, now or within the ttl')
    .option('--payload <data>', DATA)
    .option(
      '--ttl <duration>',
      'how long it may wait unused; with it, any later pipeline of the key may use it',
      duration,
    )
    .addOption(expect().conflicts('byKey'))
    .action(async (target, name, options) => (await import('../commands/signal.ts')).signal(target, name, options));

  defineCall(program, 'signals', 'list the signals that wait at a key, or delete one', [
    'signals --name delivered --by-key TRACK-7',
    'signals SGNL-… --delete',
  ])
    .argument('[id]', 'the signal to delete')
    .option('--name <name>', 'only those with this name')
    .option('--by-key <key>', 'only those sent to this key')
    .option('--delete', 'delete it, so that no pipeline uses it')
    .addOption(reveal())
    .action(async (id, options) => (await import('../commands/signals.ts')).signals(id, options));

  const list = defineCall(program, 'list', 'list pipelines, newest first', [
    'list --phase stuck --since 2h',
    'list --plan order --param orderId=A-1001',
  ])
    .option('--limit <count>', 'the most to list', wholeNumber, 50)
    .addOption(new Option('--all', 'list all that match').conflicts('limit'))
    .addOption(reveal());
  withFilter(list).action(async (options) => (await import('../commands/list.ts')).list(options));

  defineCall(program, 'show <id>', 'show a pipeline, with its data', ['show PPLN-…', 'show PPLN-… --wait 5m --json'])
    .addOption(wait(UNTIL_AT_REST))
    .addOption(reveal())
    .action(async (id, options) => (await import('../commands/show.ts')).show(id, options));

  defineCall(program, 'why <id>', 'tell what a pipeline waits for', ['why PPLN-…']).action(async (id, options) =>
    (await import('../commands/why.ts')).why(id, options),
  );

  defineCall(program, 'timeline <id>', 'list all that has happened to a pipeline', ['timeline PPLN-…'])
    .addOption(reveal())
    .action(async (id, options) => (await import('../commands/timeline.ts')).timeline(id, options));
}
