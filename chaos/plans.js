// The plans of the mix. Each is shaped so that a command applied twice, or lost, changes its history.

/** Served by the SDK's consumer, which reports over HTTP. */
export const WORK_QUEUE = 'chaos.work';
/** Served by a consumer that reports on the reply queue. */
export const PLAIN_QUEUE = 'chaos.plain';
export const TIMER_MS = 200;

const work = (addressName, more) => ({ queueName: WORK_QUEUE, addressName, ...more });
const plain = (addressName, more) => ({ queueName: PLAIN_QUEUE, addressName, ...more });
const item = (fromState, stateName, on, ...itemActions) => ({ fromState, stateName, on, itemActions });
const manual = undefined;
const tick = { signal: 'tick', key: '${pipeline.correlationId}' };

export const PLANS = {
  'client-shifts': [item('INIT', 'OPEN', 'done'), item('OPEN', 'OPEN', manual), item('OPEN', 'DONE', manual)],
  'consumer-shifts': [
    item('INIT', 'WORKING', 'done', work('step')),
    item('WORKING', 'WORKING', manual, work('step')),
    item('WORKING', 'DONE', manual),
  ],
  saga: [
    item('INIT', 'RESERVING', 'done', work('reserve', { compensate: work('undo') })),
    item(
      'RESERVING',
      'CHARGING',
      'done',
      work('charge', { idempotent: false, runTimeout: '2s', compensate: work('undo') }),
    ),
    item('CHARGING', 'SHIPPING', 'done', work('ship')),
    item('SHIPPING', 'DONE', 'done'),
  ],
  'fan-out': [
    item('INIT', 'SPREAD', 'done', plain('part', { forEach: '${params.parts}', concurrency: { max: 500 } })),
    item('SPREAD', 'DONE', 'done'),
  ],
  timer: [
    item('INIT', 'ASLEEP', 'done'),
    item('ASLEEP', 'AWAKE', { after: `${TIMER_MS}ms` }, work('flaky', { retry: { delay: '100ms' } })),
    item('AWAKE', 'DONE', 'done'),
  ],
  signals: [
    item('INIT', 'FIRST', 'done'),
    { ...item('FIRST', 'SECOND', tick), set: { first: '${results.tick}' } },
    { ...item('SECOND', 'DONE', tick), set: { second: '${results.tick}' } },
  ],
  poison: [item('INIT', 'BUSY', 'done', work('poison')), item('BUSY', 'DONE', 'done')],
  child: [item('INIT', 'BUSY', 'done', plain('errand')), item('BUSY', 'DONE', 'done')],
  parent: [
    item('INIT', 'WAITING', 'done', { plan: 'child', forEach: '${params.parts}', input: { part: '${item}' } }),
    item('WAITING', 'DONE', 'done'),
  ],
};
