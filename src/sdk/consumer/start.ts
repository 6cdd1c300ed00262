import { describeBroker } from '../../broker/addresses.ts';

import { within } from '../../common/time/within.ts';
import { brokerSource } from './broker-source.ts';
import { exposeHealth } from './health.ts';
import type { Consumer, ConsumerOptions, Health } from './options.ts';
import { pollingSource } from './polling-source.ts';
import { Reporter } from './reporter.ts';
import { readConsumerSettings } from './settings.ts';
import { stopOnSignals } from './shutdown.ts';
import { type Source, Worker } from './worker.ts';

/** How long aborted handlers get to clean up. */
const CLEAN_UP_MS = 1000;

/** Rejects only for wrong options. It connects in the background, so the service and the broker may start later. */
export async function startConsumer(options: ConsumerOptions): Promise<Consumer> {
  const settings = readConsumerSettings(options);
  const { client, queues, logger, warn, brokerUrls, drainMs } = settings;
  const reporter = new Reporter(settings);
  const worker = new Worker(settings, reporter);
  const { attempts } = worker;
  let source: Source | undefined;
  let stopped: Promise<void> | undefined;

  function health(): Health {
    const ofSource = stopped ? ['The consumer is stopping.'] : (source?.problems() ?? ['The consumer is starting.']);
    const problems = reporter.problem ? [...ofSource, reporter.problem] : ofSource;
    return { healthy: problems.length === 0, problems, inHand: attempts.size };
  }

  async function drain(): Promise<void> {
    const sourceStopped = source?.stop();
    worker.stopTaking();
    await sourceStopped;
    await within(drainMs, worker.idle());
    if (attempts.size > 0) {
      logger.warn('Tasks did not finish in time, and are left to another consumer', { tasks: attempts.size });
      for (const attempt of attempts.values()) attempt.abort('SHUTDOWN');
      await within(CLEAN_UP_MS, worker.idle());
    }
    reporter.isClosed = true;
    await source?.close?.();
    check?.close();
    forgetSignals?.();
    logger.info('Consumer stopped');
  }
  const stop = () => {
    stopped ??= drain();
    return stopped;
  };

  // This can fail, so it comes before any task is taken.
  const check = options.health && (await exposeHealth(options.health, health, warn));
  source = brokerUrls ? brokerSource(brokerUrls, settings, worker) : pollingSource(settings, worker);
  const forgetSignals = options.handleSignals === false ? undefined : stopOnSignals(stop);
  const transport = brokerUrls ? describeBroker(brokerUrls) : 'polling';
  logger.info('Consumer started', { queues, service: client.url, transport });

  // If the service has no broker, the queues would just stay empty, and nothing else would show why.
  if (brokerUrls) {
    client.getHealth({ retryFor: 0 }).then(
      ({ broker }) =>
        broker === 'none' && logger.warn('The service has no broker: unset AMQP_URL here, or set it there'),
      (error) => warn('The service cannot be reached yet', { reason: error.message }),
    );
  }
  return { health, healthUrl: check?.url, stop };
}
