/** Does all that can fail before the previous version is stopped, and nothing that would compete with it. */
import { basename, resolve } from 'node:path';
import { durationMs } from '../../common/duration.ts';
import { quote, quoteAll } from '../../common/suggest.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import { within } from '../../common/within.ts';
import { readPlanFile } from '../../documents/read-plan-file.ts';
import { type AnyPlan, bundle } from '../../sdk/builder/bundle.ts';
import { createClient } from '../../sdk/client/index.ts';
import { listHandlers } from '../../sdk/consumer/handler.ts';
import { type Consumer, type Logger, startConsumer } from '../../sdk/consumer/index.ts';
import { readConsumerSettings } from '../../sdk/consumer/settings.ts';
import type { Assignment, News } from '../protocol.ts';
import { Adapters } from './adapters.ts';
import { loadCode } from './code.ts';
import { readConfig } from './config.ts';
import { type Intake, takeIn } from './intake.ts';
import { keepRunning } from './keep-running.ts';
import { assertNoNameClashes } from './name-clashes.ts';
import { registerPlans } from './register.ts';
import { repeat } from './repeat.ts';
import type { Sources } from './sources.ts';

export interface LoadedModule {
  limits: { drainMs: number; hangMs: number };
  start(): Promise<void>;
  stop(): Promise<void>;
}

export async function loadModule(
  { directory, files, registered }: Assignment,
  sources: Sources,
  logger: Logger,
  tell: (news: News) => Promise<unknown>,
): Promise<LoadedModule> {
  for (const rivals of [files.code, files.config]) {
    if (rivals.length > 1) throw new Error(`Keep only one of ${quoteAll(rivals.map((file) => basename(file)))}.`);
  }
  const config = await readConfig(files.config[0], files.name);
  const client = createClient();
  const plans: AnyPlan[] = [];
  for (const file of new Set([...files.plan, ...config.plans.map((path) => resolve(directory, path))])) {
    plans.push(await readPlanFile(sources.use(file)));
  }
  const parts = files.code[0] ? await loadCode(files.code[0], config, sources, { directory, client, logger }) : [];
  plans.push(...parts.flatMap((part) => part.plans ?? []));
  const given = parts.flatMap((part) => listHandlers(part.handlers ?? []));

  const adapters = new Adapters(config.document, sources, { directory, logger, client });
  const intakes: Intake[] = [];
  for (const [name, entry] of Object.entries(config.send)) given.push(...(await adapters.openSender(name, entry)));
  for (const [name, entry] of Object.entries(config.receive)) intakes.push(await adapters.openReceiver(name, entry));
  await assertNoNameClashes(config, files.name, directory);

  const { bodies, handlers } = bundle(plans, given);
  const { concurrency, lease, drainTimeout } = config;
  const options = { handlers, client, logger, concurrency, lease, drainTimeout, handleSignals: false };
  if (handlers.length > 0) readConsumerSettings(options);
  await registerPlans(bodies, new Map(registered), { client, logger, tell });

  const stopping = new AbortController();
  const warn = sparingWarnings(logger);
  const loops: Promise<void>[] = [];
  const loop = (failure: string, turn: () => Promise<number>) =>
    loops.push(repeat(turn, stopping.signal, (reason) => warn(failure, { reason })));
  let consumer: Consumer | undefined;
  return {
    limits: { drainMs: durationMs(drainTimeout), hangMs: durationMs(config.hangTimeout) },
    async start() {
      for (const part of parts) await part.start?.();
      if (handlers.length > 0) consumer = await startConsumer(options);
      for (const intake of intakes)
        loop(`Receiver ${quote(intake.name)} is held up`, () => takeIn(intake, client, logger));
      for (const wanted of config.keepRunning) {
        loop(`Cannot keep ${quote(wanted.plan)} running`, () => keepRunning(wanted, client, stopping.signal));
      }
    },
    async stop() {
      stopping.abort();
      await Promise.all([consumer?.stop(), within(durationMs(drainTimeout), Promise.all(loops))]);
      await Promise.all([...adapters.opened.map((each) => each.close?.()), ...parts.map((part) => part.stop?.())]);
    },
  };
}
