/** Loads a module while its previous version still runs. All that can fail happens here; work begins at `start`. */

import { hash } from 'node:crypto';
import { basename, resolve } from 'node:path';
import { z } from 'zod';
import { readRegisterBody } from '../../api/read-plan.ts';
import { canonicalJson } from '../../common/json/canonical.ts';
import { parseJson } from '../../common/json/exact.ts';
import { quote, quoteAll } from '../../common/text/suggest.ts';
import { durationMs } from '../../common/time/duration.ts';
import { within } from '../../common/time/within.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import { readPlanFile } from '../../documents/read-plan-file.ts';
import { checkPlan } from '../../plan/check/index.ts';
import { type AnyPlan, bundle, isPlan } from '../../sdk/builder/bundle.ts';
import type { RegisterBody } from '../../sdk/builder/plan.ts';
import { encodeJson } from '../../sdk/client/encode.ts';
import { createClient } from '../../sdk/client/index.ts';
import { listHandlers } from '../../sdk/consumer/handler.ts';
import { type Consumer, type Logger, startConsumer } from '../../sdk/consumer/index.ts';
import { readConsumerSettings } from '../../sdk/consumer/settings.ts';
import type { Module, ModuleContext, ModuleParts } from '../../sdk/host/index.ts';
import type { Assignment, ModuleMessage } from '../protocol.ts';
import { Adapters } from './adapters.ts';
import { assertNoNameClashes, type Config, readConfig } from './config.ts';
import { keepRunning, type OpenReceiver, receiveBatch, repeat } from './loops.ts';
import type { Sources } from './sources.ts';

type Context = Omit<ModuleContext<unknown>, 'settings'>;
type NotifyHost = (message: ModuleMessage) => Promise<unknown>;

export async function loadModule(
  { directory, files, registered }: Assignment,
  sources: Sources,
  logger: Logger,
  notifyHost: NotifyHost,
) {
  for (const sameRole of [files.code, files.config]) {
    if (sameRole.length > 1) throw new Error(`Keep only one of ${quoteAll(sameRole.map((file) => basename(file)))}.`);
  }
  const config = await readConfig(files.config[0], files.name);
  const client = createClient();
  const context = { directory, client, logger };
  const plans: AnyPlan[] = [];
  for (const file of new Set([...files.plan, ...config.plans.map((path) => resolve(directory, path))])) {
    plans.push(await readPlanFile(sources.use(file)));
  }
  const parts = files.code[0] ? await loadCode(files.code[0], config, sources, context) : [];
  plans.push(...parts.flatMap((part) => part.plans ?? []));
  const given = parts.flatMap((part) => listHandlers(part.handlers ?? []));

  const adapters = new Adapters(config.document, sources, context);
  const receivers: OpenReceiver[] = [];
  for (const [name, entry] of Object.entries(config.send)) given.push(...(await adapters.openSender(name, entry)));
  for (const [name, entry] of Object.entries(config.receive)) receivers.push(await adapters.openReceiver(name, entry));
  await assertNoNameClashes(config, files.name, directory);

  const { bodies, handlers } = bundle(plans, given);
  const { concurrency, lease, drainTimeout } = config;
  const options = { handlers, client, logger, concurrency, lease, drainTimeout, handleSignals: false };
  // Throws for a bad setting now, while the previous version still runs.
  if (handlers.length > 0) readConsumerSettings(options);
  // All are checked before any is registered, or a broken module would leave the old handlers with some new plans.
  for (const body of bodies) assertValidPlan(body);
  const digests = new Map(registered);
  for (const body of bodies) await registerPlan(body, digests.get(body.name), context, notifyHost);

  const stopping = new AbortController();
  const warn = sparingWarnings(logger);
  const loops: Promise<void>[] = [];
  const loop = (failure: string, step: () => Promise<number>) =>
    loops.push(repeat(step, stopping.signal, (reason) => warn(failure, { reason })));
  let consumer: Consumer | undefined;
  return {
    limits: { drainMs: durationMs(drainTimeout), hangMs: durationMs(config.hangTimeout) },
    async start() {
      for (const part of parts) await part.start?.();
      if (handlers.length > 0) consumer = await startConsumer(options);
      for (const receiver of receivers) {
        loop(`Receiver ${quote(receiver.name)} is held up`, () => receiveBatch(receiver, client, logger));
      }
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

/** Returns what the module's code file exports, and what its `setup` returns. */
async function loadCode(file: string, config: Config, sources: Sources, context: Context): Promise<ModuleParts[]> {
  const module = moduleIn(await sources.import(file));
  if (!module.plans && !module.handlers && !module.setup && !module.start) {
    throw new Error(
      `${file} exports no plans, handlers, setup or start. If it is not a module, move it to a subfolder, or start its name with "_".`,
    );
  }
  const settings = config.document.parse(module.settings ?? z.unknown(), config.settings ?? {}, ['settings']);
  return [module, (await module.setup?.({ ...context, settings })) ?? {}];
}

function moduleIn({ default: main, ...named }: Module & { default?: unknown }): Module {
  return isPlan(main) ? { ...named, plans: [main, ...(named.plans ?? [])] } : Object(main ?? named);
}

function assertValidPlan(body: RegisterBody): void {
  try {
    const { errors } = checkPlan(readRegisterBody(parseJson(encodeJson(body))).planDefinition, body.name);
    if (errors.length > 0) throw new Error(errors.map(({ path, message }) => `${path}: ${message}`).join('\n'));
  } catch (error) {
    throw new Error(`Plan ${quote(String(body.name))} is invalid. ${(error as Error).message}`);
  }
}

async function registerPlan(
  body: RegisterBody,
  lastDigest: string | undefined,
  { client, logger }: Context,
  notifyHost: NotifyHost,
): Promise<void> {
  const digest = hash('sha256', canonicalJson(parseJson(encodeJson(body))), 'base64url');
  // Editing a plan back to an earlier body makes that body the newest version again. Restarting the host must not.
  const ifNew = (lastDigest ?? digest) === digest;
  // Give up soon: the host logs the failure, and loads the module again.
  const { name: plan, version, warnings } = await client.registerPlan({ ...body, ifNew }, { retryFor: '3s' });
  await notifyHost({ type: 'registered', plan, digest });
  logger.info('Plan registered', { plan, version });
  for (const { path, message } of warnings) logger.warn('The plan may have a mistake', { plan, path, reason: message });
}
