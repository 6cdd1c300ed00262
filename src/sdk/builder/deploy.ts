import { isAboutVersion } from '../../common/model/version-warnings.ts';
import type { AnswerOf, Client, PipelineSummary } from '../client/index.ts';
import type { Handlers } from '../consumer/handler.ts';
import type { Consumer, ConsumerOptions } from '../consumer/options.ts';
import { type AnyPlan, bundle } from './bundle.ts';
import type { Plan } from './plan.ts';

export interface DeployOptions extends Omit<ConsumerOptions, 'handlers'> {
  /** The plans to register. Their child plans from the builder are registered too. */
  plans: readonly AnyPlan[];
  /** The handlers to run in this process, besides those written inside the plans with `.run()`. */
  handlers?: Handlers | undefined;
}

export interface StartOptions {
  correlationId?: string;
  /** Holds the answer until the pipeline ends or is stuck, for at most this long. */
  wait?: string;
}

/** A pipeline with its plan's types. Testing `phase` tells the compiler that there is an output. */
export type PipelineOf<Output> = Omit<PipelineSummary, 'phase' | 'output'> &
  ({ phase: 'completed'; output: Output } | { phase: Exclude<PipelineSummary['phase'], 'completed'>; output: unknown });

export interface Deployment {
  readonly client: Client;
  /** Each plan's version, and the checker's warnings about it. */
  readonly plans: AnswerOf<'registerPlan'>[];
  /** Undefined where there are no handlers. */
  readonly consumer: Consumer | undefined;
  /** Starts the version of the plan that was deployed here. Throws `PLAN_DEPRECATED` once that is deprecated. */
  start<Params, Output>(
    plan: Plan<Params, Output>,
    params: NoInfer<Params>,
    options?: StartOptions,
  ): Promise<PipelineOf<Output>>;
  /** Finishes the tasks that are running, and disconnects. */
  stop(): Promise<void>;
}

/** Registers plans and starts their handlers. A plan that equals any earlier version makes no new one. */
export async function deploy({ plans, handlers: given, ...options }: DeployOptions): Promise<Deployment> {
  const { bodies, handlers } = bundle(plans, given);
  // Loaded here, so that a program that only builds plans does not load the client or amqplib.
  const [{ createClient }, { startConsumer }, { consumerLogger }] = await Promise.all([
    import('../client/index.ts'),
    import('../consumer/index.ts'),
    import('../consumer/settings.ts'),
  ]);
  const client = options.client ?? createClient({ url: options.url, apiKey: options.apiKey });
  const registered: Deployment['plans'] = [];
  for (const body of bodies) {
    // An old process that restarts must not make its body the newest version.
    const plan = await client.registerPlan({ ...body, ifNew: true });
    registered.push(plan);
    for (const { message: reason } of plan.warnings.filter(isAboutVersion)) {
      consumerLogger(options).warn('The deployed plan is not the current version', { plan: plan.name, reason });
    }
  }
  const consumer = handlers.length > 0 ? await startConsumer({ ...options, handlers, client }) : undefined;

  return {
    client,
    plans: registered,
    consumer,
    async start(plan, params, { correlationId, wait } = {}) {
      const planId = registered.find(({ name }) => name === plan.name)?.id;
      if (!planId) throw new TypeError(`Plan "${plan.name}" is not in this deployment. Add it to \`plans\`.`);
      return (await client.initPipeline({ planId, params: params as object, correlationId }, { wait })) as never;
    },
    stop: async () => consumer?.stop(),
  };
}
