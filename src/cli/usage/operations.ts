import type { Command } from 'commander';
import { defineCall, expect, reason, stateMap, time, withFilter } from './shared.ts';

const loadAct = () => import('../commands/act.ts');

function defineAct(program: Command, name: string, description: string, [one, many]: string[]): Command {
  const command = defineCall(program, name, description, [`${name} PPLN-… ${one}`.trim(), `${name} ${many}`])
    .argument('[id]', "one pipeline's id, in place of a filter")
    .addOption(name === 'force' ? reason().makeOptionMandatory() : reason())
    .addOption(expect())
    .option('--dry-run', 'count the pipelines, and change nothing')
    .option('-y, --yes', 'act on all that match the filter without asking');
  return withFilter(command).optionsGroup('Options:');
}

export function addOperations(program: Command): void {
  const plainActs = [
    ['pause', 'hold back tasks and timers', '--plan order --state CHARGING'],
    ['resume', 'let paused pipelines go on', '--plan order --yes'],
    ['purge', 'delete ended pipelines for good', '--phase completed --before 90d'],
  ] as const;
  for (const [op, description, many] of plainActs) {
    defineAct(program, op, description, ['--reason "Ticket 4711"', many]).action(async (id, options) =>
      (await loadAct()).act({ op }, id, options),
    );
  }

  defineAct(program, 'cancel', 'stop pipelines, and undo their work', [
    '--reason "Ticket 4711"',
    '--plan order --before 30d --dry-run',
  ])
    .option('--no-undo', 'compensate nothing, and stop an undo that is under way')
    .action(async (id, options) =>
      (await loadAct()).act({ op: 'cancel', undo: options.undo ? undefined : false }, id, options),
    );

  defineAct(program, 'retry', 'pick up stuck or failed pipelines', ['', '--plan onboarding --phase stuck'])
    .option('--rerun', 'let a claimed task, which may have run, run again')
    .action(async (id, options) => (await loadAct()).act({ op: 'retry', rerun: options.rerun }, id, options));

  defineAct(program, 'force', 'move pipelines to any state, with no actions', [
    '--to ACTIVE --reason "Checked by phone"',
    '--plan onboarding --phase stuck --to DECLINED --reason "Register closed"',
  ])
    .requiredOption('--to <state>', 'where to')
    .option('--skip', "go on without the state's own steps, as if they were done")
    .action(async (id, options) =>
      (await loadAct()).act({ op: 'force', toState: options.to, skip: options.skip }, id, options),
    );

  defineAct(program, 'migrate', 'put pipelines on another version of their plan', [
    '--to 3',
    '--plan order --map REVIEW=MANUAL_REVIEW --dry-run',
  ])
    .option('--to <version>', "a version's number or id (default: the newest that is not deprecated)")
    .addOption(stateMap())
    .action(async (id, options) => (await import('../commands/migrate.ts')).migrate(id, options));

  program.commandsGroup('Upkeep:');
  defineCall(program, 'jobs', 'list bulk jobs, or follow or stop one', ['jobs', 'jobs BULK-… --stop'])
    .argument('[id]', 'follow this job to its end')
    .option('--stop', 'stop it; what it has done stays done')
    .action(async (id, options) => (await import('../commands/jobs.ts')).jobs(id, options));

  defineCall(program, 'resend <queue>', "publish a queue's open tasks again", ['resend payments --since 2h --dry-run'])
    .option('--since <time>', 'only those released since this ISO time, or within this duration', time)
    .addOption(reason())
    .option('--dry-run', 'count them, and send nothing')
    .option('-y, --yes', 'do not ask first')
    .action(async (queue, options) => (await import('../commands/resend.ts')).resend(queue, options));
}
