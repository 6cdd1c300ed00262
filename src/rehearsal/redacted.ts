/**
 * What a rehearsal may see for a caller who may not read sensitive values. A draft's guards and schemas could
 * otherwise test guesses at them, and the report would tell which were right.
 */
import type { History, Pipeline } from '../engine/model.ts';
import { redactorOf } from '../redaction/redactor.ts';

export function redactedPipeline(pipeline: Pipeline): Pipeline {
  const { params, results, output, error, problem, secrets } = pipeline;
  const redactor = redactorOf(pipeline);
  return {
    ...pipeline,
    params: redactor.params(params),
    results: redactor.results(results, 'current'),
    output: output === undefined ? undefined : redactor.output(output),
    error: redactor.failure(error),
    problem: redactor.failure(problem),
    signals: pipeline.signals?.map((signal) => ({ ...signal, payload: redactor.payload(signal.name, signal.payload) })),
    // With the remembered texts, a message that quotes a guess would come back redacted where the guess is right.
    secrets: secrets && { marks: secrets.marks, tracksOriginsSince: 0 },
  };
}

export function redactedHistory({ pipeline, transactions, journal, readAt }: History): History {
  const redactor = redactorOf(pipeline);
  return {
    pipeline: redactedPipeline(pipeline),
    transactions: transactions.map((transaction) => ({
      ...transaction,
      params: redactor.params(transaction.params),
      results: transaction.results && redactor.results(transaction.results, transaction),
      error: redactor.failure(transaction.error),
    })),
    journal: journal.map((entry) => ({ ...entry, detail: redactor.detail(entry) })),
    readAt,
  };
}
