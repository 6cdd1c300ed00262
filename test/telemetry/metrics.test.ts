import { readFileSync, writeFileSync } from 'node:fs';
import { boundedLabel } from '../../src/telemetry/metrics.ts';
import { startCollector } from '../support/collector.js';
import {
  consume,
  describeWith,
  eventually,
  freePort,
  openChannel,
  ROOT,
  realEnv,
  run,
  startProcess,
  startService,
  tempDirectory,
} from '../support/index.ts';

test('names past the bound share one label', () => {
  expect(['a', 'b', 'c', 'd', 'a'].map(boundedLabel(2))).toEqual(['a', 'b', '(other)', '(other)', 'a']);
});

describeWith(['prometheus'], 'the alert rules', () => {
  test('pass their promtool tests', async () => {
    expect(await run('promtool', ['test', 'rules', `${ROOT}deploy/prometheus/alerts.test.yml`])).toContain('SUCCESS');
  });
});

async function startPrometheus(target: string, credentials: string) {
  const [cwd, address] = [tempDirectory('prometheus'), `127.0.0.1:${await freePort()}`];
  const job = {
    job_name: 'shiftline',
    scrape_interval: '200ms',
    authorization: { credentials },
    static_configs: [{ targets: [target] }],
  };
  writeFileSync(`${cwd}/config.yml`, JSON.stringify({ scrape_configs: [job] }));
  startProcess(
    'prometheus',
    [
      '--config.file=config.yml',
      '--storage.tsdb.path=data',
      `--web.listen-address=${address}`,
      // By default it takes up its targets only after five seconds.
      '--scrape.discovery-reload-interval=100ms',
    ],
    { cwd },
  );
  return async (query: string) => {
    const { data } = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    return data.result.map(({ value }) => Number(value[1])).filter(Number.isFinite);
  };
}

describeWith(['postgres', 'rabbitmq', 'prometheus'], 'metrics', () => {
  test('count what happened, need `read`, go out over OTLP, and answer every query of the dashboard', async () => {
    const keys = ['*', 'read', 'task:work'].map((key) => ({ name: key, key, permissions: [key] }));
    const env = await realEnv();
    const collector = await startCollector();
    const service = await startService({
      ...env,
      API_KEYS: JSON.stringify(keys),
      OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: `${collector.url}/v1/metrics`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_METRIC_EXPORT_INTERVAL: '500',
    });
    const ask = await startPrometheus(new URL(service.url).host, 'read');
    const api = service.api.withKey('*');
    const scrape = (caller = api) => caller.get('/metrics', { root: true });
    expect([(await scrape(service.api)).http, (await scrape(api.withKey('task:work'))).http]).toEqual([401, 403]);

    const refusing = { 'x-max-length': 0, 'x-overflow': 'reject-publish' };
    await (await openChannel(env.AMQP_URL)).assertQueue('full', { arguments: refusing });
    for (const name of ['work', 'full']) {
      const items = [
        {
          fromState: 'INIT',
          stateName: 'A',
          on: { after: '20ms' },
          itemActions: [{ queueName: name, addressName: 'a' }],
        },
        { fromState: 'A', stateName: 'B', on: 'done' },
      ];
      await api.send('/plan/register', { name, planDefinition: { items, sensitive: ['card'] } });
    }
    await consume(env.AMQP_URL, 'work', ({ taskId, attempt, params: { code } }) =>
      code
        ? api.send('/task/fail', { taskId, attempt, error: { message: 'No', code }, retryable: false })
        : api.send('/task/complete', { taskId }),
    );
    const work = (params = {}) => api.send('/pipeline/init?wait=30s', { planName: 'work', params });
    await api.send('/pipeline/init', { planName: 'full' });
    await Promise.all([work(), work({ code: 'DECLINED' }), work({ code: 'CANARY', card: 'CANARY' })]);

    await eventually(async () => {
      const { text } = await scrape();
      expect(text).not.toContain('CANARY');
      expect(text.split('\n')).toEqual(
        expect.arrayContaining(
          [
            'pipelines_started_total{plan="work"} 3',
            'pipelines_ended_total{plan="work",phase="completed"} 1',
            'pipelines_ended_total{plan="work",phase="failed"} 2',
            'pipelines_active{plan="full",phase="running"} 1',
            'shifts_total{plan="work"} 4',
            'task_duration_seconds_count{queue="work",outcome="done"} 1',
            'task_duration_seconds_count{queue="work",outcome="failed"} 2',
            'errors_total{source="task",code="DECLINED"} 1',
            'errors_total{source="request",code="FORBIDDEN"} 1',
            'outbox_depth{queue="full"} 1',
            'timer_lag_seconds_count 4',
          ].map((line) => `shiftline_${line}`),
        ),
      );
    });

    await eventually(() => {
      const pushed = (name) => collector.metrics.findLast((metric) => metric.name === `shiftline_${name}`);
      const { sum } = pushed('pipelines_started_total');
      expect(sum).toMatchObject({ isMonotonic: true, dataPoints: [{ asDouble: 1 }, { asDouble: 3 }] });
      expect(sum.dataPoints[1].attributes).toEqual([{ key: 'plan', value: { stringValue: 'work' } }]);
      expect(pushed('outbox_depth').gauge.dataPoints).toContainEqual(expect.objectContaining({ asDouble: 1 }));
      const [unfinished, times] = pushed('pipeline_duration_seconds').histogram.dataPoints;
      expect([unfinished.count, times.count, times.bucketCounts.reduce((a, b) => a + b)]).toEqual([0, 3, 3]);
      // Each waited 20 ms for its timer.
      expect([times.explicitBounds[0], times.bucketCounts[0], times.sum >= 0.06]).toEqual([0.005, 0, true]);
      expect(times.bucketCounts).toHaveLength(times.explicitBounds.length + 1);
    });

    const { panels } = JSON.parse(readFileSync(`${ROOT}deploy/grafana/shiftline.json`, 'utf8'));
    const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
    await eventually(async () => (await ask('shiftline_database_up')).length > 0, { timeout: 40_000, interval: 100 });
    await eventually(async () => {
      await work({ code: 'DECLINED' });
      for (const query of queries) {
        const filled = query
          .replaceAll('$job', 'shiftline')
          .replaceAll('$plan', '.*')
          .replaceAll('$__rate_interval', '1m');
        expect([query, await ask(filled)]).not.toEqual([query, []]);
      }
    });
    expect((await ask('max_over_time(shiftline_outbox_age_seconds[1m])'))[0]).toBeGreaterThan(0);
  }, 120_000);
});
