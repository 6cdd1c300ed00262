/** From a config's `send` and `receive` to open adapters. */
import { resolve } from 'node:path';
import { z } from 'zod';
import { isJsonObject, type Json, own } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { jsonObject, name, queueName } from '../../common/model/fields.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { durationMs } from '../../common/time/duration.ts';
import type { Document } from '../../documents/read-document.ts';
import { assertMatchesSchema, schemaProblem } from '../../plan/json-schema.ts';
import { type Middleware, TaskFailure, type TaskHandler } from '../../sdk/consumer/handler.ts';
import { type Adapter, type AdapterContext, period, type Receiver, type Sender } from '../../sdk/host/index.ts';
import { startFields } from './config.ts';
import { type OpenReceiver, reasonOf } from './loops.ts';
import type { Sources } from './sources.ts';

const READY_MADE = { send: ['log', 'http', 'sql', 'file', 'jq', 'script'], receive: ['sql', 'file'] };
const EXPORT = { send: 'sender', receive: 'receiver' };

const shared = { use: z.string().optional(), validate: jsonObject.optional() };
const sendFields = z.looseObject(shared);
const receiveFields = z.looseObject({ ...shared, ...startFields, pollEvery: period('10ms').default('500ms') });

type Place = [section: 'send' | 'receive', name: string];

export class Adapters {
  readonly opened: { close?(): unknown }[] = [];

  constructor(
    private readonly document: Document,
    private readonly sources: Sources,
    private readonly context: Omit<AdapterContext, 'name'>,
  ) {}

  async openSender(queue: string, entry: Json): Promise<TaskHandler[]> {
    const place: Place = ['send', queue];
    this.document.parse(queueName, queue, place);
    const { use = queue, validate = {}, ...options } = this.document.parse(sendFields, entry ?? {}, place);
    const { handlers } = await this.open<Sender>(place, use, options, {});
    for (const [address, schema] of Object.entries(validate)) {
      const path = [...place, 'validate', address];
      if (!own(handlers, address))
        this.refuse(path, `validate has a schema for each address: ${quoteAll(Object.keys(handlers))}.`);
      this.checkSchema(path, schema);
    }
    return Object.entries(handlers).map(([address, run]) => {
      const schema = own(validate, address);
      return { queue, address, run, middleware: schema === undefined ? [] : [matching(schema)] };
    });
  }

  async openReceiver(key: string, entry: Json): Promise<OpenReceiver> {
    const place: Place = ['receive', key];
    this.document.parse(name.max(100), key, place);
    const {
      use = key,
      validate,
      plan,
      toState,
      pollEvery,
      ...options
    } = this.document.parse(receiveFields, entry, place);
    if (validate) this.checkSchema([...place, 'validate'], validate);
    const receiver = await this.open<Receiver>(place, use, options, { plan });
    return { name: key, receiver, plan, toState, schema: validate, pauseMs: durationMs(pollEvery) };
  }

  private async open<Opened extends object>(place: Place, use: string, given: object, more: object): Promise<Opened> {
    const [section, name] = place;
    const adapter = (await this.import(place, use))[EXPORT[section]] as Adapter<z.ZodType, AdapterContext, Opened>;
    if (typeof adapter?.open !== 'function' || !adapter.options) {
      this.refuse(
        [...place, 'use'],
        `${quote(use)} must export a \`${EXPORT[section]}\` with \`options\` and \`open\`.`,
      );
    }
    const options = this.document.parse(adapter.options, given, place);
    try {
      const opened = await adapter.open(options, { ...this.context, name, ...more });
      this.opened.push(opened);
      return opened;
    } catch (error) {
      return this.refuse(place, `${quote(name)} cannot be opened: ${reasonOf(error)}`);
    }
  }

  private async import(place: Place, use: string): Promise<Record<string, unknown>> {
    const readyMade = READY_MADE[place[0]];
    if (readyMade.includes(use)) return import(`../../consumers/${use}.js`);
    try {
      return await this.sources.import(use.startsWith('.') ? resolve(this.context.directory, use) : use);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
      const choices = `${quoteAll(readyMade)}, a "./path.js" or an installed package`;
      return this.refuse(
        [...place, 'use'],
        `There is no adapter ${quote(use)}.${didYouMean(use, readyMade)} \`use\` takes ${choices}.`,
      );
    }
  }

  private checkSchema(path: string[], schema: Json): void {
    const problem = isJsonObject(schema) ? schemaProblem(schema) : 'it must be an object';
    if (problem) this.refuse(path, `This is not a usable JSON Schema: ${problem}.`);
  }

  private refuse(path: string[], message: string): never {
    throw this.document.error([{ path, message }]);
  }
}

function matching(schema: Json): Middleware {
  return (input, _context, next) => {
    try {
      assertMatchesSchema(schema, input as Json, 'input');
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { message, details } = error;
      throw new TaskFailure(message, { code: 'INVALID_INPUT', category: 'invalid', details, retryable: false });
    }
    return next(input);
  };
}
