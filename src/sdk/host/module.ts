import type { z } from 'zod';
import type { AnyPlan } from '../builder/bundle.ts';
import type { Client } from '../client/index.ts';
import type { Handlers, Logger } from '../consumer/handler.ts';
import type { AdapterContext } from './adapter.ts';

export interface ModuleParts {
  /** Built plans, or register bodies. */
  plans?: readonly AnyPlan[];
  handlers?: Handlers;
  /** Runs once the previous version has stopped: the place to take a port or a lock. */
  start?(): unknown;
  /** Runs once the tasks in hand are finished. */
  stop?(): unknown;
}

export interface ModuleContext<Settings> extends Pick<AdapterContext, 'directory'> {
  /** The config's `settings`. */
  settings: Settings;
  client: Client;
  logger: Logger;
}

export interface Module<Settings extends z.ZodType = z.ZodType> extends ModuleParts {
  /** Checks the config's `settings`. */
  settings?: Settings;
  /** For the parts that depend on settings. It runs while the previous version is still at work. */
  setup?(context: ModuleContext<z.output<Settings>>): ModuleParts | undefined | Promise<ModuleParts | undefined>;
}

/** A module's default export. */
export const defineModule = <Settings extends z.ZodType = z.ZodType>(module: Module<Settings>) => module;
