import { readdirSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { CONTESTANTS } from './contestants/index.js';

const NAMES = Object.keys(CONTESTANTS);
const SCENARIOS = readdirSync(new URL('scenarios', import.meta.url)).map((file) => basename(file, '.js'));

const checked = (convert, isValid, expected) => (text) => {
  const value = convert(text);
  if (!isValid(value)) throw new InvalidArgumentError(`Expected ${expected}.`);
  return value;
};
const count = checked(Number, (value) => Number.isInteger(value) && value > 0, 'a whole number above zero');
const duration = checked(Number, (value) => Number.isFinite(value) && value > 0, 'a number above zero');
const contestant = checked(String, (name) => NAMES.includes(name), `names from ${NAMES.join(', ')}`);
const listOf = (parse) => (text) => [...new Set(text.split(',').map((part) => parse(part.trim())))];

export function readOptions() {
  const usual = NAMES.filter((name) => !CONTESTANTS[name].extra);
  const command = new Command('npm run bench --')
    .description('Compares Shiftline with its peers on a three-step workload, or times the given scenarios.')
    .addArgument(new Argument('[scenario...]', 'features to time instead').choices(SCENARIOS))
    .option('--only <names>', `contestants, from ${NAMES.join(', ')}`, listOf(contestant), usual)
    .option('--in-flight <levels>', 'runs kept in flight', listOf(count), [1, 64, 256])
    .option('--rounds <count>', 'interleaved rounds', count, 3)
    .option('--seconds <seconds>', 'length of a measurement; half of it at 1 in flight', duration, 2)
    .option('--warm-up <seconds>', 'load on each contestant before the first round', duration, 5)
    .option('--stored <count>', 'pipelines that a scenario fills the store with', count, 1_000_000)
    .option('--minutes <count>', 'length of the soak', count, 20)
    .option('--cpu-prof <directory>', "write the service's V8 CPU profile there")
    .parse();
  const { cpuProf, ...options } = command.opts();
  return { ...options, scenarios: command.args, profileDirectory: cpuProf && resolve(cpuProf) };
}
