/** The options that several commands have, and the readers of their values. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { DURATION_HINT, parseDuration, TIME_HINT } from '../../common/duration.ts';
import { PHASES } from '../../common/statuses.ts';

export const DATA = 'JSON, @FILE (JSON or YAML), or - for JSON on stdin';
export const PLAN = "a plan's name, or the id of one version";
export const PLAN_FILE = 'JSON, YAML or a builder module';

/** Of `--plan a --plan b` the parser would keep the last, and the command would do other than it says. */
const ONCE_ONLY = 'plan state phase correlation-id parent since before params result payload to name'.split(' ');

export function define(program: Command, usage: string, description: string, examples: string[]): Command {
  const lines = examples.map((example) => `  shiftline ${example}`);
  const command = program.command(usage).description(description);
  for (const name of ONCE_ONLY) {
    let times = 0;
    command.on(`option:${name}`, () => {
      if (++times > 1) command.error(`error: --${name} may be given only once`);
    });
  }
  return command.addHelpText('after', `\nExamples:\n${lines.join('\n')}`);
}

export const withService = (command: Command) =>
  command
    .option('--url <url>', 'the service (default: SHIFTLINE_URL, or http://127.0.0.1:5000)')
    .option('--key <key>', 'its API key (default: SHIFTLINE_API_KEY)');

export const withJson = (command: Command) => command.option('--json', 'print JSON');

/** A command that calls the service. */
export const defineCall: typeof define = (...args) => withJson(withService(define(...args)));

export const withFilter = (command: Command) =>
  command
    .optionsGroup('Filter:')
    .option('--plan <plan>', PLAN)
    .option('--state <state>', 'in this state')
    .addOption(new Option('--phase <phase>', 'in this phase').choices(PHASES))
    .option('--correlation-id <id>', 'started with this key')
    .option('--param <name=value>', 'with this value of a searchable param; may be repeated', pairs)
    .option('--awaiting-person', 'waiting for someone to fill in a form')
    .option('--parent <id>', 'the children of this pipeline')
    .option('--since <time>', 'started since this ISO time, or within this duration', time)
    .option('--before <time>', 'started before this ISO time, or longer ago than this duration', time);

export const reveal = () => new Option('--reveal', 'show sensitive values (needs the permission sensitive:read)');
export const reason = () => new Option('--reason <text>', 'why, for the record');
export const expect = () =>
  new Option('--expect <sequence>', 'refuse unless the pipeline is at this sequence').argParser(wholeNumber);
export const stateMap = () =>
  new Option('--map <old=new>', 'where a renamed state goes; may be repeated').argParser(pairs);
export const wait = (description: string) => new Option('--wait <duration>', description).argParser(duration);

export function duration(text: string): string {
  if (parseDuration(text) === undefined) throw new InvalidArgumentError(`It must be ${DURATION_HINT}.`);
  return text;
}

export function time(text: string): string {
  const agoMs = parseDuration(text);
  if (agoMs !== undefined) return new Date(Date.now() - agoMs).toISOString();
  if (/^\d{4}-.+T.+(Z|[+-]\d\d:\d\d)$/.test(text)) return text;
  throw new InvalidArgumentError(`It must be ${TIME_HINT}, or ${DURATION_HINT}.`);
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number, in digits alone.');
  return Number(text);
}

function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError('It must read NAME=VALUE.');
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError('That name is given twice.');
  return { ...earlier, [name]: value };
}
