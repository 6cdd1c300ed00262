// Plans that between them use every feature. The data dump holds their pipelines, and the fuzzer mutates them.
export const QUEUE = 'work';
export const AWKWARD_JSON = '{"id":9223372036854775807,"__proto__":"Zoë \\u0000","price":0.12345678901234567891}';

const action = (addressName, more) => ({ queueName: QUEUE, addressName, ...more });
const step = (fromState, stateName, itemActions = [], on = 'done') => ({ fromState, stateName, on, itemActions });
const doing = (...actions) => ({ items: [step('INIT', 'WORKING', actions), step('WORKING', 'DONE')] });
const awaiting = (on) => ({ items: [step('INIT', 'WAITING'), step('WAITING', 'DONE', [], on)] });
const undoable = (name) => action(name, { compensate: action(`undo-${name}`) });

export const PLANS = {
  manual: {
    items: [
      { fromState: 'INIT', stateName: 'CHECKING', itemActions: [action('check')] },
      { fromState: 'CHECKING', stateName: 'DONE', form: { type: 'object', properties: { ok: { type: 'boolean' } } } },
    ],
    searchable: ['orderId'],
  },
  simple: { ...doing(action('echo', { input: '${params.value}' })), output: '${results.echo}', retention: '36500d' },
  retrying: doing(action('flaky', { retry: { maxAttempts: 3, delay: '20s', backoff: 1, maxDelay: '1m' } })),
  timer: awaiting({ after: '20s' }),
  distant: awaiting({ after: '36500d' }),
  overdue: { ...awaiting({ at: '2999-01-01T00:00:00Z' }), deadline: '20s', onFailure: [action('alert')] },
  signalled: awaiting({ signal: 'go', key: 'order-${params.orderId}' }),
  fanOut: doing(action('each', { forEach: '${params.list}', input: { n: '${item * 2}' }, maxParallel: 2 })),
  parent: doing(
    { name: 'named', plan: 'simple', input: { value: '${params.value}' } },
    { name: 'inline', planDefinition: doing(action('inner')) },
  ),
  saga: {
    items: [step('INIT', 'A', [undoable('a')]), step('A', 'B', [undoable('b')]), step('B', 'REFUSED')],
    states: { REFUSED: { end: 'failed', error: { message: 'Refused', code: 'NO' } } },
  },
  limited: doing(action('scarce', { concurrency: { max: 1 } }), action('metered', { rate: { max: 1, per: '20s' } })),
  claimed: {
    ...doing(action('charge', { idempotent: false, timeout: '36500d', input: '${params.card}' })),
    sensitive: ['card'],
  },
  looping: {
    params: { type: 'object', properties: { value: { type: 'string', pattern: '^[a-z]+$' } } },
    items: [
      step('INIT', 'AGAIN', [action('turn')]),
      { ...step('AGAIN', 'AGAIN', [action('turn')]), when: 'visits.AGAIN < 3', assign: { at: '${visits.AGAIN}' } },
      { ...step('AGAIN', 'DONE', [{ emit: 'looped', input: { value: 'event' } }]), set: { turns: '${visits.AGAIN}' } },
    ],
  },
  onEvent: { items: [step('INIT', 'DONE')], triggers: [{ event: 'looped' }, { queue: 'orders' }], mcp: true },
  onSchedule: { ...awaiting({ signal: 'go' }), triggers: [{ cron: '* * * * * *', timeZone: 'Europe/Oslo' }] },
};
