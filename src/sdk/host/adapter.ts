/** Adapters join plans to other systems. A sender does tasks; a receiver brings records that start pipelines. */
import type { z } from 'zod';
import type { Json } from '../../common/json.ts';
import type { Client } from '../client/index.ts';
import type { Handler, Logger } from '../consumer/handler.ts';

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
  /** Some of the records that have not been settled, those read before included. None makes the host pause. */
  read(): Promise<Item[]>;
  /** Remembers durably that these are dealt with. */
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
