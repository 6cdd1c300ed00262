// Every feature through every interface that offers it, on small and large inputs, one call at a time.
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { FEATURES } from '../wide/features.js';
import { COLUMNS, growthOf } from '../wide/inputs.js';
import { batch, commandLine, mcp, polling, replyQueue, rest, sdk } from '../wide/ways.js';

const MAX_SAMPLES = 9;
const ENTRY_MS = 60;
const ROUNDS = 3;
const MAX_STATES = Math.max(...COLUMNS.map(({ states }) => states));
const NO_BROKER = { AMQP_URL: undefined };
const EVERYWHERE = { REST: rest, batch, SDK: sdk, 'command line': commandLine, MCP: mcp };
const SETUPS = [
  { servers: 'real', env: {}, ways: { ...EVERYWHERE, 'reply queue': replyQueue } },
  { servers: 'real', env: NO_BROKER, ways: { polling } },
  { servers: 'embedded', env: { ...NO_BROKER, DATABASE_URL: undefined }, ways: EVERYWHERE },
];

let names = 0;

/** The median of as many calls as fit in an entry's time, and of one at least. */
async function timeEntry(service, way, { act, parked }, planName, params) {
  const times = [];
  const until = performance.now() + ENTRY_MS;
  let id;
  do {
    if (parked === 'fresh' || (parked && !id)) ({ id } = await service.post('/pipeline/init', { planName, params }));
    const start = performance.now();
    await act(way, { planName, params, id });
    times.push(performance.now() - start);
  } while (times.length < MAX_SAMPLES && performance.now() < until);
  return median(times);
}

/** One long run takes in every pause for garbage or the disk. So short ones are timed together, over as many steps. */
async function timeTogether(way, { act }, planName, { params, states }) {
  const runs = Math.round(MAX_STATES / states);
  const start = performance.now();
  for (let run = 0; run < runs; run++) await act(way, { planName, params });
  return (performance.now() - start) / runs;
}

/** Such a run's work grows exactly as its plan does, so the machine's drift would decide a single comparison. */
async function timeInTurns(way, feature, plans, columns) {
  const times = columns.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, column] of columns.entries()) {
      times[index].push(await timeTogether(way, feature, plans.get(column.states), column));
    }
  }
  return Object.fromEntries(columns.map(({ heading }, index) => [heading, median(times[index])]));
}

async function timeRow(service, way, feature, queue) {
  const plans = new Map();
  for (const states of new Set(COLUMNS.map((column) => column.states))) {
    const { name } = await service.register(`wide-${++names}`, feature.plan(queue, states));
    plans.set(states, name);
  }
  const time = ({ states, params }) => timeEntry(service, way, feature, plans.get(states), params);
  // A feature's first calls load code and prepare statements.
  await time(COLUMNS[0]);
  const smallest = COLUMNS.filter(({ bytes }) => bytes === COLUMNS[0].bytes);
  const inTurns = feature.visitsEveryState ? await timeInTurns(way, feature, plans, smallest) : {};
  const row = {};
  for (const column of COLUMNS) row[column.heading] = inTurns[column.heading] ?? (await time(column));
  return row;
}

async function timeWay(service, way, labels) {
  const queue = `wide-${++names}`;
  const stopConsuming = await (way.consume ?? rest(service).consume)(queue);
  const rows = [];
  for (const [name, feature] of Object.entries(FEATURES)) {
    if (!way[feature.needs] || (way.onlyTasks && !feature.hasTasks)) continue;
    rows.push({ feature: name, ...labels, ...(await timeRow(service, way, feature, queue)) });
  }
  await stopConsuming();
  return rows;
}

/** The column's entry whose time grew most, against the growth of its input. */
function steepest(rows, column) {
  const growth = (row) => row[column.heading] / row[column.grownFrom.heading];
  const row = rows.reduce((worst, each) => (growth(each) > growth(worst) ? each : worst));
  return {
    what: `Steepest from ${column.grownFrom.heading} to ${column.heading}: ${row.feature}, ${row.through}, ${row.servers}`,
    value: growth(row),
    unit: '×',
    atMost: growthOf(column),
  };
}

export default async function wide(sitting) {
  const rows = [];
  for (const { servers, env, ways } of SETUPS) {
    const service = { ...(await startService(sitting, { env })), polled: 'AMQP_URL' in env };
    for (const [through, wayTo] of Object.entries(ways)) {
      console.error(`Timing ${through}, ${servers}`);
      rows.push(...(await timeWay(service, wayTo(service), { through, servers })));
    }
  }
  const order = Object.keys(FEATURES);
  rows.sort((left, right) => order.indexOf(left.feature) - order.indexOf(right.feature));
  printTable('Median ms, by the size of the params (3 states) and of the plan (200 B)', rows);
  printTargets(COLUMNS.filter(({ grownFrom }) => grownFrom).map((column) => steepest(rows, column)));
}
