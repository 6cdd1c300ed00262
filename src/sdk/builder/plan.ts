import type { z } from 'zod';
import { parseJson, stringifyJson } from '../../common/json/exact.ts';
import type { PlanDefinition } from '../../plan/schema.ts';
import type { TaskHandler } from '../consumer/handler.ts';
import { Build, FINAL_STATE, Graph, type Part } from './graph.ts';
import { jsonSchemaOf } from './json-schema.ts';
import type { PlanTypes } from './types.ts';

/** A param's name, or a path into it. */
type ParamPath<Params> = unknown extends Params ? string : `${keyof Params & string}${'' | `.${string}`}`;

export interface PlanOptions<Params extends z.ZodType = z.ZodType> {
  description?: string;
  /** The service refuses to start a pipeline whose params do not match. */
  params?: Params;
  /** A pipeline that has not ended by then fails. */
  deadline?: string;
  /** Schedules, events, queues, exchanges and webhooks that start it, or signal its pipelines. */
  triggers?: PlanDefinition['triggers'];
  /** Params by which its pipelines can be looked up. */
  searchable?: readonly (unknown extends z.input<Params> ? string : keyof z.input<Params> & string)[];
  /** How long an ended pipeline is kept. For ever, by default. */
  retention?: string;
  /** Offers it as a tool at `/mcp`. */
  mcp?: boolean;
  /** Params, and steps as `results.<name>`, that read `[redacted]` everywhere but in a step's input. */
  sensitive?: readonly (ParamPath<z.input<Params>> | `results.${string}`)[];
}

/** What `POST /plan/register` takes. */
export interface RegisterBody {
  name: string;
  description?: string | undefined;
  planDefinition: PlanDefinition;
}

/** The parts so far, as a linked list from the newest. Builders share their earlier parts, so adding one is cheap. */
export interface Chain {
  readonly options: PlanOptions & { name: string };
  readonly last?: Part;
  readonly before?: Chain;
}

export function partsOf(chain: Chain): Part[] {
  const parts: Part[] = [];
  for (let link: Chain | undefined = chain; link?.last; link = link.before) parts.push(link.last);
  return parts.reverse();
}

/** A whole plan. It is compiled when first read, and throws a `PlanError` then if it cannot be. */
export class Plan<Params = unknown, Output = unknown> {
  declare readonly '~plan': { params: Params; output: Output };
  private compiled: { definition: PlanDefinition; build: Build } | undefined;

  constructor(readonly chain: Chain) {}

  get name(): string {
    return this.chain.options.name;
  }

  get definition(): PlanDefinition {
    return this.compile().definition;
  }

  /** The handlers written inside it with `.run()`. */
  get handlers(): readonly TaskHandler[] {
    return this.compile().build.handlers;
  }

  /** The built plans that it starts. */
  get children(): readonly Plan[] {
    return [...this.compile().build.children];
  }

  toJSON(): RegisterBody {
    return { name: this.name, description: this.chain.options.description, planDefinition: this.definition };
  }

  private compile() {
    if (this.compiled) return this.compiled;
    const { name, params, deadline, sensitive, searchable, retention, triggers, mcp } = this.chain.options;
    const build = new Build(name, sensitive);
    const graph = new Graph(build);
    graph.add(partsOf(this.chain));
    if (!graph.isEnded) build.within('output', () => graph.enter(FINAL_STATE));
    const schema = params && build.within('params', () => jsonSchemaOf(params, 'params'));
    // A round trip through JSON drops undefined fields, and makes a copy that shares no object with the caller.
    const text = stringifyJson({
      params: schema,
      ...graph.definition(),
      output: build.output,
      triggers,
      mcp,
      deadline,
      sensitive,
      searchable,
      retention,
    });
    this.compiled = { definition: parseJson(text) as unknown as PlanDefinition, build };
    return this.compiled;
  }
}

export interface PlanName<Params = unknown, Output = unknown> extends PlanTypes<Params, Output> {
  readonly name: string;
  readonly version: number | undefined;
}

/** A plan that is registered by someone else, with the types that you say it has. Default: its newest version. */
export function planNamed<Params = Record<string, unknown>, Output = unknown>(name: string, version?: number) {
  return { name, version } as PlanName<Params, Output>;
}
