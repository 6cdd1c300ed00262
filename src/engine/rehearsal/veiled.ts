/**
 * What a rehearsal may see for a caller who may not read sensitive values. A draft's guards and schemas could
 * otherwise test guesses at them, and the report would tell which were right.
 */
import type { Pipeline } from '../model.ts';
import { veilOf } from '../secrets/veil.ts';
import type { History } from './history.ts';

export function veiledPipeline(pipeline: Pipeline): Pipeline {
  const { params, results, output, error, problem, secrets } = pipeline;
  const veil = veilOf(pipeline);
  return {
    ...pipeline,
    params: veil.params(params),
    results: veil.results(results, 'current'),
    output: output === undefined ? undefined : veil.output(output),
    error: veil.failure(error),
    problem: veil.failure(problem),
    signals: pipeline.signals?.map((signal) => ({ ...signal, payload: veil.payload(signal.name, signal.payload) })),
    // With the remembered texts, a message that quotes a guess would come back redacted where the guess is right.
    secrets: secrets && { marks: secrets.marks, tracksOriginsSince: 0 },
  };
}

export function veiledHistory({ pipeline, transactions, journal, readAt }: History): History {
  const veil = veilOf(pipeline);
  return {
    pipeline: veiledPipeline(pipeline),
    transactions: transactions.map((transaction) => ({
      ...transaction,
      params: veil.params(transaction.params),
      results: transaction.results && veil.results(transaction.results, transaction),
      error: veil.failure(transaction.error),
    })),
    journal: journal.map((entry) => ({ ...entry, detail: veil.detail(entry) })),
    readAt,
  };
}
