#!/usr/bin/env node
import { CommanderError, program } from 'commander';
import { packageVersion } from '../common/package-root.ts';
import { EXIT, exit, reportFailure, watchOutput } from './terminal/exit.ts';
import { type Format, tell } from './terminal/output.ts';
import { addOperations } from './usage/operations.ts';
import { addPipelineCommands } from './usage/pipelines.ts';
import { addPlanCommands } from './usage/plans.ts';
import { addServiceCommands } from './usage/service.ts';

let format: Format = {};

watchOutput();
program
  .name('shiftline')
  .description('Workflows on Postgres and RabbitMQ')
  .version(packageVersion())
  .helpCommand(false)
  .exitOverride()
  .configureOutput({ outputError: (text) => void tell(text.trimEnd().split('\n')) })
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .showHelpAfterError('Add --help to see the usage.')
  .hook('preAction', (_program, command) => {
    format = command.opts();
  })
  .addHelpText('after', '\nTry "shiftline demo" first. "shiftline COMMAND --help" has options and examples.');

// These only declare. Each command is imported when it runs, so that the light ones load none of the server.
addServiceCommands(program.commandsGroup('Running:'));
addPlanCommands(program.commandsGroup('Plans:'));
addPipelineCommands(program.commandsGroup('Pipelines:'));
addOperations(program.commandsGroup('Operating, on one pipeline or on all that match a filter:'));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT.usage;
  else await reportFailure(error as Error, format);
}
await exit();
