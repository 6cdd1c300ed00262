import type { Command } from 'commander';
import { define, defineCall, PLAN, PLAN_FILE, stateMap, wholeNumber, withJson } from './shared.ts';

export function addPlanCommands(program: Command): void {
  withJson(define(program, 'check', 'find mistakes in plan files, without a service', ['check --strict plans/*.yaml']))
    .argument('<files...>', PLAN_FILE)
    .option('--strict', 'fail on warnings too')
    .action(async (files, options) => (await import('../commands/check.ts')).check(files, options));

  defineCall(program, 'rehearse', 'replay real pipelines through a changed plan', [
    'rehearse order.yaml',
    'rehearse order.yaml --map REVIEW=MANUAL_REVIEW',
  ])
    .argument('<file>', PLAN_FILE)
    .option('--name <name>', 'which plan, where a module has several')
    .addOption(stateMap())
    .option('--limit <count>', 'how many of the newest pipelines to replay (default: 10000)', wholeNumber)
    .action(async (file, options) => (await import('../commands/rehearse.ts')).rehearse(file, options));

  defineCall(program, 'register', 'check plan files, and register them', ['register order.yaml dist/plans.js'])
    .argument('<files...>', PLAN_FILE)
    .option('--if-new', 'make no version where a plan equals any earlier one')
    .action(async (files, options) => (await import('../commands/register.ts')).register(files, options));

  defineCall(program, 'plans', "list the plans, or one plan's versions", ['plans', 'plans order --json'])
    .argument('[name]', 'list every version of this plan')
    .action(async (name, options) => (await import('../commands/plans.ts')).plans(name, options));

  defineCall(program, 'graph', 'draw a plan as a Mermaid flowchart', ['graph order', 'graph order.yaml > order.mmd'])
    .argument('<plan>', `${PLAN}, or a file (${PLAN_FILE})`)
    .option('--name <name>', 'which plan, where a module has several')
    .action(async (plan, options) => (await import('../commands/graph.ts')).graph(plan, options));

  defineCall(program, 'types', 'generate TypeScript types and handler skeletons', [
    'types --out src/workflows',
    "types --include 'order*' --exclude order-test --dry-run",
    'types plans/*.yaml',
  ])
    .argument('[files...]', 'read these plan files, in place of the registered plans')
    .option('--out <dir>', 'where to write (default: shiftline-types)')
    .option('--include <names...>', 'only these plans; * stands for any text')
    .option('--exclude <names...>', 'not these plans')
    .option('--no-handlers', 'write no skeletons')
    .option('--config <file>', 'defaults for all these (default: shiftline.types.yaml, .yml or .json)')
    .option('--dry-run', 'tell what would be written')
    .action(async (files, options) => (await import('../commands/types.ts')).types(files, options));
}
