/**
 * Every command's arguments, options and help. The code that runs a command is imported only then, so that `--help`
 * starts quickly, and a command that only calls the service loads neither the server nor the plan checker.
 */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { PHASES } from '../common/model/statuses.ts';
import { DURATION_HINT, parseDuration, TIME_HINT } from '../common/time/duration.ts';

const pipelines = () => import('./commands/pipelines.ts');
const history = () => import('./commands/history.ts');
const operations = () => import('./commands/operations.ts');
const parked = () => import('./commands/parked.ts');
const plans = () => import('./commands/plans.ts');
const planFiles = () => import('./commands/plan-files.ts');
const servers = () => import('./commands/servers.ts');
const transfer = () => import('./commands/transfer.ts');
const demo = () => import('./demo/index.ts');
const types = () => import('./types/index.ts');

/** An action that imports a module, and calls its function `name` with the command's arguments and options. */
function lazy<Name extends string>(load: () => Promise<Record<NoInfer<Name>, CallableFunction>>, name: Name) {
  return async (...args: unknown[]) => (await load())[name](...args);
}

const DATA = 'JSON, @FILE (JSON or YAML), or - for JSON on stdin';
const PLAN = "a plan's name, or the id of one version";
const PLAN_FILE = 'JSON, YAML or a builder module';
const UNTIL_AT_REST = 'wait this long for it to end or get stuck';

/** Given `--plan a --plan b`, commander would silently keep only the last. So these options may not be repeated. */
const ONCE_ONLY = 'plan state phase correlation-id parent since before params result payload to name queue'.split(' ');

const SETTINGS = `
Settings come from the environment, or from ./.env:
  PORT, HOST        where to listen (5000, 127.0.0.1)
  DATABASE_URL      Postgres; unset, an embedded one in DATA_DIR (./.shiftline)
  AMQP_URL          RabbitMQ; unset, consumers poll
  AMQP_QUEUE_TYPE   "quorum", for clusters
  API_KEYS          [{"name", "key", "permissions"}]; with neither these nor an issuer, loopback only
  OIDC_ISSUER       with OIDC_AUDIENCE, accepts tokens; also OIDC_JWKS_URL, OIDC_PERMISSIONS_CLAIM
  LOG_LEVEL         silent, error, warn, info or debug (info)`;

const STORE_SETTINGS = 'It reads the settings of "shiftline serve".';

export function addCommands(program: Command): void {
  addServiceCommands(program.commandsGroup('Running:'));
  addPlanCommands(program.commandsGroup('Plans:'));
  addPipelineCommands(program.commandsGroup('Pipelines:'));
  addOperations(program.commandsGroup('Operating, on one pipeline or on all that match a filter:'));
}

function addServiceCommands(program: Command): void {
  define(program, 'demo', 'start a throwaway service with example plans and traffic', ['demo', 'demo --port 5001'])
    .addOption(new Option('--port <port>', 'where to listen, on 127.0.0.1').env('PORT').default('5000'))
    .action(lazy(demo, 'demo'));

  define(program, 'serve', 'migrate the database and serve the API', ['serve'])
    .addHelpText('after', SETTINGS)
    .action(lazy(servers, 'serve'));

  withService(define(program, 'host', "run a folder's modules, and reload each when it changes", ['host ./modules']))
    .argument('<dir>', 'holds NAME.js, NAME.config.yaml and NAME.plan.yaml files')
    .addHelpText('after', '\nSet AMQP_URL where the service has a broker; unset, modules poll.')
    .action(lazy(servers, 'host'));

  define(program, 'export', "write all of the service's data to a file", ['export shiftline.export'])
    .argument('<file>', 'a new file, which only you can read')
    .addHelpText('after', `\n${STORE_SETTINGS} Stop the service first if its store is embedded.`)
    .action(lazy(transfer, 'exportData'));

  define(program, 'import', 'fill an empty store from an export', ['import shiftline.export'])
    .argument('<file>', 'from "shiftline export", of this version or an earlier one')
    .addHelpText('after', `\n${STORE_SETTINGS} No replica may be running on the store.`)
    .action(lazy(transfer, 'importData'));
}

function addPlanCommands(program: Command): void {
  withJson(define(program, 'check', 'find mistakes in plan files, without a service', ['check --strict plans/*.yaml']))
    .argument('<files...>', PLAN_FILE)
    .option('--strict', 'fail on warnings too')
    .action(lazy(planFiles, 'check'));

  defineCall(program, 'rehearse', 'replay real pipelines through a changed plan', [
    'rehearse order.yaml',
    'rehearse order.yaml --map REVIEW=MANUAL_REVIEW',
  ])
    .argument('<file>', PLAN_FILE)
    .option('--name <name>', 'which plan, where a module has several')
    .addOption(stateMap())
    .option('--limit <count>', 'how many of the newest pipelines to replay (default: 10000)', wholeNumber)
    .action(lazy(planFiles, 'rehearse'));

  defineCall(program, 'register', 'check plan files, and register them', ['register order.yaml dist/plans.js'])
    .argument('<files...>', PLAN_FILE)
    .option('--if-new', 'make no version where a plan equals any earlier one')
    .action(lazy(planFiles, 'register'));

  defineCall(program, 'plans', "list the plans, or one plan's versions", ['plans', 'plans order --json'])
    .argument('[name]', 'list every version of this plan')
    .action(lazy(plans, 'plans'));

  defineCall(program, 'graph', 'draw a plan as a Mermaid flowchart', ['graph order', 'graph order.yaml > order.mmd'])
    .argument('<plan>', `${PLAN}, or a file (${PLAN_FILE})`)
    .option('--name <name>', 'which plan, where a module has several')
    .action(lazy(plans, 'graph'));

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
    .action(lazy(types, 'types'));
}

function addPipelineCommands(program: Command): void {
  defineCall(program, 'init', 'start a pipeline', [
    `init onboarding --to VALIDATING --params '{"company": "Assam Leaf"}'`,
    'init order --params @order.json --correlation-id A-1001 --wait 30s',
  ])
    .argument('<plan>', PLAN)
    .option('--params <data>', DATA)
    .option('--to <state>', 'shift it there at once')
    .option('--correlation-id <id>', 'your own key: the same init again gives the same pipeline')
    .addOption(wait(UNTIL_AT_REST))
    .action(lazy(pipelines, 'init'));

  defineCall(program, 'run', 'start a pipeline, wait for it, and print its output', ['run quote --params @cart.json'])
    .argument('<name>', "the plan's name")
    .option('--params <data>', DATA)
    .option('--correlation-id <id>', 'your own key: the same run again waits for the same pipeline')
    .addOption(wait('how long to wait').default('30s'))
    .addOption(reveal())
    .action(lazy(pipelines, 'run'));

  defineCall(program, 'shift', 'shift a pipeline to its next state', [
    `shift PPLN-… APPROVED --result '{"risk": "low"}'`,
  ])
    .argument('<id>', "the pipeline's id")
    .argument('<state>', 'where to')
    .option('--params <data>', `params to add: ${DATA}`)
    .option('--result <data>', "the shift's result, such as a form's answers")
    .option('--task <id>', 'the task that this reports as done')
    .addOption(expect())
    .action(lazy(pipelines, 'shift'));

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
    .action(lazy(pipelines, 'signal'));

  defineCall(program, 'signals', 'list the signals that wait at a key, or delete one', [
    'signals --name delivered --by-key TRACK-7',
    'signals SGNL-… --delete',
  ])
    .argument('[id]', 'the signal to delete')
    .option('--name <name>', 'only those with this name')
    .option('--by-key <key>', 'only those sent to this key')
    .option('--delete', 'delete it, so that no pipeline uses it')
    .addOption(reveal())
    .action(lazy(pipelines, 'signals'));

  const list = defineCall(program, 'list', 'list pipelines, newest first', [
    'list --phase stuck --since 2h',
    'list --plan order --param orderId=A-1001',
  ])
    .option('--limit <count>', 'the most to list', wholeNumber, 50)
    .addOption(new Option('--all', 'list all that match').conflicts('limit'))
    .addOption(reveal());
  withFilter(list).action(lazy(history, 'list'));

  defineCall(program, 'show <id>', 'show a pipeline, with its data', ['show PPLN-…', 'show PPLN-… --wait 5m --json'])
    .addOption(wait(UNTIL_AT_REST))
    .addOption(reveal())
    .action(lazy(pipelines, 'show'));

  defineCall(program, 'why <id>', 'tell what a pipeline waits for', ['why PPLN-…']).action(lazy(pipelines, 'why'));

  defineCall(program, 'timeline <id>', 'list all that has happened to a pipeline', ['timeline PPLN-…'])
    .addOption(reveal())
    .action(lazy(history, 'timeline'));
}

function defineAct(program: Command, name: string, description: string, [one, many]: string[]): Command {
  const command = defineCall(program, name, description, [`${name} PPLN-… ${one}`.trim(), `${name} ${many}`])
    .argument('[id]', "one pipeline's id, in place of a filter")
    .addOption(name === 'force' ? reason().makeOptionMandatory() : reason())
    .addOption(expect())
    .option('--dry-run', 'count the pipelines, and change nothing')
    .option('-y, --yes', 'act on all that match the filter without asking');
  return withFilter(command).optionsGroup('Options:');
}

function addOperations(program: Command): void {
  const plainActs = [
    ['pause', 'hold back tasks and timers', '--plan order --state CHARGING'],
    ['resume', 'let paused pipelines go on', '--plan order --yes'],
    ['purge', 'delete ended pipelines for good', '--phase completed --before 90d'],
  ] as const;
  for (const [op, description, many] of plainActs) {
    defineAct(program, op, description, ['--reason "Ticket 4711"', many]).action(async (id, options) =>
      (await operations()).act({ op }, id, options),
    );
  }

  defineAct(program, 'cancel', 'stop pipelines, and undo their work', [
    '--reason "Ticket 4711"',
    '--plan order --before 30d --dry-run',
  ])
    .option('--no-undo', 'compensate nothing, and stop an undo that is under way')
    .action(async (id, options) =>
      (await operations()).act({ op: 'cancel', undo: options.undo ? undefined : false }, id, options),
    );

  defineAct(program, 'retry', 'pick up stuck or failed pipelines', ['', '--plan onboarding --phase stuck'])
    .option('--rerun', 'let a claimed task, which may have run, run again')
    .action(async (id, options) => (await operations()).act({ op: 'retry', rerun: options.rerun }, id, options));

  defineAct(program, 'force', 'move pipelines to any state, with no actions', [
    '--to ACTIVE --reason "Checked by phone"',
    '--plan onboarding --phase stuck --to DECLINED --reason "Register closed"',
  ])
    .requiredOption('--to <state>', 'where to')
    .option('--skip', "go on without the state's own steps, as if they were done")
    .action(async (id, options) =>
      (await operations()).act({ op: 'force', toState: options.to, skip: options.skip }, id, options),
    );

  defineAct(program, 'migrate', 'put pipelines on another version of their plan', [
    '--to 3',
    '--plan order --map REVIEW=MANUAL_REVIEW --dry-run',
  ])
    .option('--to <version>', "a version's number or id (default: the newest that is not deprecated)")
    .addOption(stateMap())
    .action(lazy(operations, 'migrate'));

  program.commandsGroup('Upkeep:');
  defineCall(program, 'jobs', 'list bulk jobs, or follow or stop one', ['jobs', 'jobs BULK-… --stop'])
    .argument('[id]', 'follow this job to its end')
    .option('--stop', 'stop it; what it has done stays done')
    .action(lazy(operations, 'jobs'));

  defineCall(program, 'resend <queue>', "publish a queue's open tasks again", ['resend payments --since 2h --dry-run'])
    .option('--since <time>', 'only those released since this ISO time, or within this duration', time)
    .addOption(reason())
    .option('--dry-run', 'count them, and send nothing')
    .option('-y, --yes', 'do not ask first')
    .action(lazy(operations, 'resend'));

  defineCall(program, 'parked', 'list the messages that could not be used, or replay or discard them', [
    'parked PRKD-… --reveal',
    'parked --queue orders.in --replay',
  ])
    .argument('[ids...]', 'only these')
    .option('--queue <name>', 'only those that came from this queue')
    .option('--replay', 'send them back to their queue')
    .addOption(new Option('--discard', 'delete them for good').conflicts('replay'))
    .addOption(reveal())
    .option('-y, --yes', 'do not ask first')
    .action(lazy(parked, 'parked'));
}

function define(program: Command, usage: string, description: string, examples: string[]): Command {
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

const withService = (command: Command) =>
  command
    .option('--url <url>', 'the service (default: SHIFTLINE_URL, or http://127.0.0.1:5000)')
    .option('--key <key>', 'its API key (default: SHIFTLINE_API_KEY)');

const withJson = (command: Command) => command.option('--json', 'print JSON');

/** A command that calls the service. */
const defineCall: typeof define = (...args) => withJson(withService(define(...args)));

const withFilter = (command: Command) =>
  command
    .optionsGroup('Filter:')
    .option('--plan <plan>', PLAN)
    .option('--state <state>', 'in this state')
    .addOption(new Option('--phase <phase>', 'in this phase').choices(PHASES))
    .option('--correlation-id <id>', 'started with this key')
    .option('--param <name=value>', 'with this value of a searchable param; may be repeated', pairs)
    .option('--awaiting-person', 'waiting for someone to fill in a form')
    .option('--overdue', 'with a task that has been silent for too long')
    .option('--parent <id>', 'the children of this pipeline')
    .option('--since <time>', 'started since this ISO time, or within this duration', time)
    .option('--before <time>', 'started before this ISO time, or longer ago than this duration', time);

const reveal = () => new Option('--reveal', 'show sensitive values (needs the permission sensitive:read)');
const reason = () => new Option('--reason <text>', 'why, for the record');
const expect = () =>
  new Option('--expect <sequence>', 'refuse unless the pipeline is at this sequence').argParser(wholeNumber);
const stateMap = () => new Option('--map <old=new>', 'where a renamed state goes; may be repeated').argParser(pairs);
const wait = (description: string) => new Option('--wait <duration>', description).argParser(duration);

function duration(text: string): string {
  if (parseDuration(text) === undefined) throw new InvalidArgumentError(`It must be ${DURATION_HINT}.`);
  return text;
}

function time(text: string): string {
  const agoMs = parseDuration(text);
  if (agoMs !== undefined) return new Date(Date.now() - agoMs).toISOString();
  if (/^\d{4}-.+T.+(Z|[+-]\d\d:\d\d)$/.test(text)) return text;
  throw new InvalidArgumentError(`It must be ${TIME_HINT}, or ${DURATION_HINT}.`);
}

function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number, in digits alone.');
  return Number(text);
}

function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError('It must read NAME=VALUE.');
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError('That name is given twice.');
  return { ...earlier, [name]: value };
}
