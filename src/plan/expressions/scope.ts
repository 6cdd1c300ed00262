import type { Json, JsonObject } from '../../common/json/exact.ts';
import { type Budget, fail } from './budget.ts';
import type { StoredTimes } from './time-paths.ts';
import { Timestamp, type Value } from './values.ts';

/** What is known from a plan about which text in its pipelines' data may be times or durations. */
export interface TimeSources {
  stored: StoredTimes;
  /** Whether some data may come from another plan: a parent, a child or an event. */
  exchangesData: boolean;
}

/** Times are epoch milliseconds here, and timestamps inside expressions. */
export type Scope = {
  params: JsonObject;
  results: JsonObject;
  /** A function, because it is slow to build and few expressions read it. */
  visits(): Record<string, number>;
  now: number;
  pipeline: {
    id: string;
    planName: string;
    correlationId: string | null;
    idempotencyKey: string | null;
    createdAt: number;
  };
  /** Without it, the data holds no stored times. */
  timeSources?: () => TimeSources;
  error?: Json;
  item?: Json;
  index?: number;
  message?: JsonObject;
  reply?: Json;
};

/** One evaluation. `locals` holds the variables of the macros in progress, outermost first. */
export interface Run {
  readonly scope: Scope;
  readonly budget: Budget;
  readonly locals: Value[];
}

export type Evaluate = (run: Run) => Value;

export const PIPELINE_FIELDS = ['id', 'planName', 'correlationId', 'idempotencyKey', 'createdAt'];

export const MESSAGE_FIELDS = ['body', 'headers', 'routingKey', 'id'];

export const OPTIONAL_ERROR_FIELDS = ['code', 'category', 'details'];

export const VARIABLES: Record<string, Evaluate> = {
  params: ({ scope }) => scope.params,
  results: ({ scope }) => scope.results,
  visits: ({ scope }) => scope.visits(),
  now: ({ scope, budget }) => {
    budget.spend(3);
    return new Timestamp(scope.now);
  },
  pipeline: ({ scope, budget }) => {
    budget.spend(6);
    const { id, planName, correlationId, idempotencyKey, createdAt } = scope.pipeline;
    return { id, planName, correlationId, idempotencyKey, createdAt: new Timestamp(createdAt) };
  },
  error: ({ scope }) => (scope.error === undefined ? fail('error is only known after a failure') : scope.error),
  item: ({ scope }) => (scope.item === undefined ? fail('item is only known in a forEach action') : scope.item),
  index: ({ scope }) => BigInt(scope.index ?? fail('index is only known in a forEach action')),
  message: ({ scope }) => scope.message ?? fail('message is only known in a trigger'),
  reply: ({ scope }) => (scope.reply === undefined ? fail('reply is only known in failWhen') : scope.reply),
};
