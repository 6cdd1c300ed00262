import { invalidPlan, readRegisterBody } from '../../api/read-plan.ts';
import { parseJson } from '../../common/json/exact.ts';
import type { Failure } from '../../common/model/fields.ts';
import { newId } from '../../common/model/new-id.ts';
import { DURATION_HINT, parseDuration } from '../../common/time/duration.ts';
import { checkPlan, type Finding } from '../../plan/check/index.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { type AnyPlan, bundle } from '../builder/bundle.ts';
import type { Plan, RegisterBody } from '../builder/plan.ts';
import { Dispatcher } from '../consumer/dispatcher.ts';
import { type Handlers, type Logger, type Middleware, TaskFailure } from '../consumer/handler.ts';
import { Driver } from './driver.ts';
import type { Selector } from './faults.ts';
import { type MessageOptions, type MessageTarget, publish } from './messages.ts';
import { asClient, overTheWire, request } from './requests.ts';
import type { Sending } from './test-run.ts';
import { actorOf, type Caller, TestRun } from './test-run.ts';
import type { StandIn } from './workers.ts';

export interface TestKitOptions {
  /** Built plans, or register bodies. The built plans that they start are included. */
  plans: readonly AnyPlan[];
  /** Tasks on a queue that has none stay open, as they would on a server. */
  handlers?: Handlers | undefined;
  middleware?: readonly Middleware[] | undefined;
  /** Default: silence. */
  logger?: Logger | undefined;
  /** Where the clock starts. Default: 2030-01-01, UTC. */
  now?: Date | string | undefined;
  /** One call gives up on a plan that is still busy after this many commits and ticks. Default: 200,000. */
  maxSteps?: number | undefined;
}

export interface RunOptions extends Caller {
  toState?: string;
  /** Names one pipeline of the plan: the same start again gives the same one. */
  correlationId?: string;
}

/** How many attempts are affected. Default: all. */
type Times = { times?: number };
/** A built plan, a register body, or the name of one. */
type Startable<Params, Output> = Plan<Params, Output> | RegisterBody | string;

const ignore = () => {};
const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** Plans and handlers on the real engine, in memory. It holds no timer or socket, and needs no closing. */
export class TestKit {
  /** What the checker says of the plans. Its errors are thrown. */
  readonly warnings: (Finding & { planName: string })[] = [];
  private readonly driver: Driver;

  constructor(options: TestKitOptions, purpose: 'test' | 'real work' = 'test') {
    const { middleware, logger = SILENT, maxSteps = 200_000 } = options;
    const now = options.now === undefined ? undefined : new Date(options.now).getTime();
    if (Number.isNaN(now)) throw new TypeError('`now` must be a date, or an ISO time.');
    const { bodies, handlers } = bundle(options.plans, options.handlers);
    // Real work uses task ids as idempotency keys, so they must never repeat. Nor may a skipped wait set off schedules.
    const isTest = purpose === 'test';
    const world = isTest ? { now } : { now, newId: () => newId(Date.now()) };
    this.driver = new Driver(new Dispatcher({ handlers, middleware, logger }), maxSteps, world);
    // A kit that a test logs must not show all its data, with its sensitive values.
    Object.defineProperty(this, 'driver', { enumerable: false });
    for (const body of bodies) {
      const plan = asClient(() => this.register(body));
      if (isTest) this.driver.schedules.follow(plan);
    }
  }

  get now(): Date {
    return new Date(this.driver.service.now);
  }

  /** Every pipeline so far, children included, oldest first. */
  get pipelines(): TestRun[] {
    return [...this.driver.service.store.pipelines.keys()].map((id) => new TestRun(this.driver, id));
  }

  /** Every event so far, oldest first. Each has started the kit's plans that it triggers. */
  get events(): { name: string; data: unknown }[] {
    return [...this.driver.service.events.values()].map(({ name, data }) => ({
      name,
      data: parseJson(data, 'value'),
    }));
  }

  /** Starts a pipeline and returns at once, for a test that acts while a handler is still running. */
  launch<Params = object, Output = unknown>(
    plan: Startable<Params, Output>,
    params: NoInfer<Params>,
    { toState, correlationId, ...caller }: RunOptions = {},
  ): TestRun<Output> {
    const planName = typeof plan === 'string' ? plan : plan.name;
    const id = request(this.driver.service, { op: 'init', planName, params, toState, correlationId }, actorOf(caller));
    this.driver.pump();
    return new TestRun(this.driver, id as string);
  }

  /** Starts a pipeline, and takes it as far as it goes with the clock standing still. */
  async start<Params = object, Output = unknown>(
    plan: Startable<Params, Output>,
    params: NoInfer<Params>,
    options?: RunOptions,
  ): Promise<TestRun<Output>> {
    const run = this.launch(plan, params, options);
    await this.settle();
    return run;
  }

  /** Starts a pipeline, and skips ahead until it has ended or is stuck. */
  async run<Params = object, Output = unknown>(
    plan: Startable<Params, Output>,
    params: NoInfer<Params>,
    options?: RunOptions,
  ): Promise<TestRun<Output>> {
    return this.launch(plan, params, options).finish();
  }

  /** Waits for the running handlers, and for all that follows from them. */
  settle(): Promise<void> {
    return this.driver.settle();
  }

  /** Lets time pass. Timers, retries, timeouts and schedules fire in order, each at its own time. */
  async advance(duration: string): Promise<void> {
    const ms = parseDuration(duration);
    if (ms === undefined) throw new TypeError(`advance() takes ${DURATION_HINT}.`);
    const { service } = this.driver;
    const until = service.now + ms;
    await this.driver.skipAhead(() => false, until);
    service.now = Math.max(service.now, until);
  }

  /** Sends a signal to a key. Its pipeline need not exist yet. */
  async signal(key: string, name: string, payload?: unknown, { ttl, ...caller }: Sending = {}): Promise<void> {
    request(this.driver.service, { op: 'signal', key, name, payload, ttl }, actorOf(caller));
    await this.settle();
  }

  /**
   * Sends a message to the triggers of a queue, an exchange, an event or a webhook, which needs no signature here. Gives
   * the pipelines that it starts, and rejects where a server would park or refuse it.
   */
  async publish(target: MessageTarget, body: unknown, options: MessageOptions = {}): Promise<TestRun[]> {
    try {
      return publish(this.driver.service, target, body, options).map((id) => new TestRun(this.driver, id));
    } finally {
      await this.settle();
    }
  }

  /** Stands in for the service behind a step, from now on. What `standIn` returns is its answer, which `failWhen` judges. */
  answer(step: Selector, standIn: StandIn): this {
    this.driver.workers.standIn(step, standIn);
    return this;
  }

  /** Fails attempts in place of running their handler. */
  fail(step: Selector, options: Times & Partial<Failure> & { retryable?: boolean } = {}): this {
    const { times, message = 'The test made this attempt fail.', ...particulars } = options;
    this.driver.workers.faults.add(step, { kind: 'fail', error: new TaskFailure(message, particulars) }, times);
    return this;
  }

  /** A consumer takes the attempt and never reports: it dies before the handler, or `afterRunning` it. */
  stall(step: Selector, { times, afterRunning = false }: Times & { afterRunning?: boolean } = {}): this {
    this.driver.workers.faults.add(step, { kind: 'stall', afterRunning }, times);
    return this;
  }

  /** Delivers attempts twice, as a broker may. */
  duplicate(step: Selector, { times }: Times = {}): this {
    this.driver.workers.faults.add(step, { kind: 'duplicate' }, times);
    return this;
  }

  private register(body: RegisterBody): CompiledPlan {
    const { name, planDefinition } = readRegisterBody(overTheWire(body));
    const { errors, warnings } = checkPlan(planDefinition, name);
    if (errors.length > 0) throw invalidPlan(errors);
    this.warnings.push(...warnings.map((warning) => ({ planName: name, ...warning })));
    this.driver.workers.faults.learnSteps(planDefinition);
    return this.driver.service.plans.register(name, planDefinition);
  }
}

export function createTestKit(options: TestKitOptions): TestKit {
  return new TestKit(options);
}

/** One run with no server and no durability, skipping every wait. Throws a `TaskFailure` unless it completes. */
export async function runInMemory<Params = object, Output = unknown>(
  plan: Plan<Params, Output> | RegisterBody,
  params: NoInfer<Params>,
  { plans = [], now = new Date(), ...options }: Partial<TestKitOptions> = {},
): Promise<Output> {
  const kit = new TestKit({ ...options, now, plans: [plan, ...plans] }, 'real work');
  const { error, revealedOutput } = await kit.run(plan, params);
  if (error) throw new TaskFailure(error.message, error);
  return revealedOutput as Output;
}
