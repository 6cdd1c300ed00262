#!/usr/bin/env node
import { CommanderError, program } from 'commander';
import { packageVersion } from '../common/package-root.ts';
import { EXIT, exit, reportFailure, watchOutput } from './exit.ts';
import { type Format, printToStderr } from './output.ts';
import { addCommands } from './usage.ts';

let format: Format = {};

watchOutput();
program
  .name('shiftline')
  .description('Workflows on Postgres and RabbitMQ')
  .version(packageVersion())
  .helpCommand(false)
  .exitOverride()
  .configureOutput({ outputError: (text) => void printToStderr(text.trimEnd().split('\n')) })
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .showHelpAfterError('Add --help to see the usage.')
  .hook('preAction', (_program, command) => {
    format = command.opts();
  })
  .addHelpText('after', '\nTry "shiftline demo" first. "shiftline COMMAND --help" has options and examples.');
addCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT.usage;
  else await reportFailure(error as Error, format);
}
await exit();
