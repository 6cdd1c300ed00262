import { nextTick } from '../../src/plan/cron.ts';

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const iso = (time: number) => new Date(time).toISOString();

function ticksBetween(cron: string, timeZone: string, from: number, to: number): number[] {
  const ticks = [];
  for (let time = nextTick({ cron, timeZone }, from); time <= to; time = nextTick({ cron, timeZone }, time)) {
    ticks.push(time);
  }
  return ticks;
}

test.each([
  ['30 2,14 * * *', '2027-03-28', ['01:00', '12:30']],
  ['30 2,14 * * *', '2027-10-31', ['00:30', '13:30']],
  ['*/30 2 * * *', '2027-03-28', ['01:00']],
  ['*/30 2 * * *', '2027-10-31', ['00:00', '00:30']],
  ['15 2-14/12 * * *', '2027-03-28', ['01:00', '12:15']],
])('%s in Berlin on %s ticks at %j UTC', (cron, day, times) => {
  const midnight = Date.parse(day);
  const ticks = ticksBetween(cron, 'Europe/Berlin', midnight - 1, midnight + 20 * HOUR);
  expect(ticks.map((tick) => iso(tick).slice(11, 16))).toEqual(times);
});

describe('against a clock that is watched through its change', () => {
  /** Every schedule below ticks on a multiple of this. */
  const STEP = 30 * SECOND;
  const SCHEDULES = [
    ...['30 2 * * *', '0 0 * * *', '30 23 * * *', '15 0,1,2,3 * * *', '30 2,14 * * *', '0,45 1-3 * * *'],
    ...['*/30 1-2 * * *', '0 */2 * * *', '*/20 0,23 * * *', '30 15 2 * * *', '*/30 59 0-2,23 * * *', '10 2 * * 0'],
    ...['30 23 * * 6', '0 * * * *', '*/20 * * * *', '45 0-23 * * *', '30 10 * * * *', '15 * * * 0'],
  ];

  const allows = (field: string, value: number) =>
    field.split(',').some((part) => {
      const [range, step = 1] = part.split('/');
      const [low, high = low] = range === '*' ? [0, 59] : range.split('-').map(Number);
      return value >= low && value <= high && (value - low) % Number(step) === 0;
    });

  function expectedTicks(cron: string, watched: { time: number; reading: number }[]): number[] {
    const [second, minute, hour, , , weekday] = `0 ${cron}`.split(' ').slice(-6);
    const matches = (reading: number) => {
      const date = new Date(reading);
      const isTheTime = allows(minute, date.getUTCMinutes()) && allows(second, date.getUTCSeconds());
      return isTheTime && allows(hour, date.getUTCHours()) && allows(weekday, date.getUTCDay());
    };
    let highest = watched[0].reading;
    const passesMatch = (reading: number) => {
      let found = false;
      for (; highest < reading; highest += STEP) found ||= matches(highest + STEP);
      return found;
    };
    const ticksAt = ['*', '0-23'].includes(hour) ? matches : passesMatch;
    return watched.slice(1).flatMap(({ time, reading }) => (ticksAt(reading) ? [time] : []));
  }

  test.each([
    ['Europe/Berlin', '2027-03-28T01:00Z'],
    ['Europe/Berlin', '2027-10-31T01:00Z'],
    ['America/New_York', '2027-03-14T07:00Z'],
    ['America/New_York', '2027-11-07T06:00Z'],
    ['Australia/Lord_Howe', '2027-04-03T15:00Z'],
    ['Australia/Lord_Howe', '2027-10-02T15:30Z'],
    ['America/Havana', '2024-03-10T05:00Z'],
    ['America/Havana', '2024-11-03T05:00Z'],
    ['America/Santiago', '2024-04-07T03:00Z'],
    ['America/Nuuk', '2024-03-31T01:00Z'],
    ['Antarctica/Troll', '2024-03-31T01:00Z'],
    ['Antarctica/Troll', '2024-10-27T01:00Z'],
    ['Pacific/Chatham', '2024-09-28T14:00Z'],
    ['Pacific/Apia', '2011-12-30T10:00Z'],
  ])('%s around %s', (timeZone, changeAt) => {
    const change = Date.parse(changeAt);
    const [from, to] = [change - 4 * HOUR, change + 4 * HOUR];
    const format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
    const watched = Array.from({ length: (to - from) / STEP + 1 }, (_, index) => {
      const time = from + index * STEP;
      return { time, reading: Date.parse(`${format.format(time).replace(' ', 'T')}Z`) };
    });
    expect(watched.at(-1).reading - watched[0].reading).not.toBe(to - from);

    for (const cron of SCHEDULES) {
      const expected = expectedTicks(cron, watched);
      expect([cron, ticksBetween(cron, timeZone, from, to).map(iso)]).toEqual([cron, expected.map(iso)]);
      // A plan may be registered, and an outage may end, at any time.
      for (const start of [-50 * MINUTE, -1, 0, 1, 20 * MINUTE, HOUR - 1].map((shift) => change + shift)) {
        const next = nextTick({ cron, timeZone }, start);
        expect([cron, start, next > to ? undefined : next]).toEqual([
          cron,
          start,
          expected.find((tick) => tick > start),
        ]);
      }
    }
  });
});
