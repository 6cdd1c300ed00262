/** `shiftline/host`: what modules and adapters for `shiftline host` are written with. */
import type { z } from 'zod';
import type { Json } from '../../common/json/exact.ts';
import { duration } from '../../common/model/fields.ts';
import { durationMs, parseDuration } from '../../common/time/duration.ts';
import type { AnyPlan } from '../builder/bundle.ts';
import type { Client } from '../client/index.ts';
import type { Handler, Handlers, Logger } from '../consumer/handler.ts';

export { Document, DocumentError, readDocument, readText } from '../../documents/read-document.ts';
export { duration, durationMs };

export interface ModuleParts {
  /** Built plans, or register bodies. */
  plans?: readonly AnyPlan[];
  handlers?: Handlers;
  /** Runs once the previous version has stopped: the place to take a port or a lock. */
  start?(): unknown;
  /** Runs once the tasks in progress are finished. */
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

// Adapters join plans to other systems. A sender does tasks; a receiver brings records that start pipelines.

export interface AdapterContext {
  /** Its key in the config. For a sender, that is its queue. */
  name: string;
  /** The host's folder, where relative paths start. */
  directory: string;
  logger: Logger;
  client: Client;
}

export interface Sender {
  /** By `addressName`. A task can come again, with the same `taskId`. */
  // biome-ignore lint/suspicious/noExplicitAny: the handler's own annotation says what its input is.
  handlers: Record<string, Handler<any>>;
  close?(): unknown;
}

/** One record: its `data`, which become the pipeline's params, or the `problem` that keeps it from being read. */
export type Incoming = {
  /** The same whenever this record is read, and no other record's. */
  key: string;
} & ({ data: Json; problem?: undefined } | { data?: undefined; problem: string });

/** The pipeline that a record has started, or why it must be set aside. */
export type Outcome<Item extends Incoming = Incoming> = { record: Item } & (
  | { pipelineId: string; reason?: undefined }
  | { pipelineId?: undefined; reason: string }
);

/** The host calls `read`, then `settle`, and never two at once. If either throws, it pauses and reads again. */
export interface Receiver<Item extends Incoming = Incoming> {
  /** Returns some records that have not been settled, even if they were read before. After none, the host pauses. */
  read(): Promise<Item[]>;
  /** Stores durably that these records are dealt with, so that `read` does not return them again. */
  settle(outcomes: Outcome<Item>[]): Promise<void>;
  close?(): unknown;
}

export interface Adapter<Options extends z.ZodType, Context, Opened> {
  /** Checks the adapter's part of the config. */
  options: Options;
  /** Runs while the module's previous version is still at work. Throwing keeps that version. */
  open(options: z.output<Options>, context: Context): Opened | Promise<Opened>;
}

export type SendAdapter<Options extends z.ZodType = z.ZodType> = Adapter<Options, AdapterContext, Sender>;
export type ReceiveAdapter<Options extends z.ZodType = z.ZodType, Item extends Incoming = Incoming> = Adapter<
  Options,
  AdapterContext & { plan: string },
  Receiver<Item>
>;

/** Export it as `sender`. */
export const defineSender = <Options extends z.ZodType>(adapter: SendAdapter<Options>) => adapter;

/** Export it as `receiver`. */
export const defineReceiver = <Options extends z.ZodType, Item extends Incoming>(
  adapter: ReceiveAdapter<Options, Item>,
) => adapter;

/** Timers overflow after 24 days, and then fire at once. */
const MAX_PERIOD = '20d';

/** The schema of a duration that a timer will wait for. */
export const period = (min: string) =>
  duration
    .refine((text) => (parseDuration(text) ?? Infinity) >= durationMs(min), `must be at least "${min}"`)
    .refine((text) => (parseDuration(text) ?? 0) <= durationMs(MAX_PERIOD), `must be at most "${MAX_PERIOD}"`);
