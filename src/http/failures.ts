/** Turns errors into HTTP answers. */

import { randomUUID } from 'node:crypto';
import type { OutgoingHttpHeaders } from 'node:http';
import type { Request, Response } from 'express';
import type { Logger } from 'winston';
import type { RefusalEnvelope } from '../api/answers.ts';
import { refusalFor } from '../app/failures.ts';
import { PipelineFailed } from '../app/run.ts';
import { isJsonObject, stringifyJson } from '../common/json/exact.ts';
import { type ErrorCode, HTTP_STATUS_BY_CODE } from '../common/model/errors.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { sendJson } from './send.ts';

const HEADERS_BY_CODE: Partial<Record<ErrorCode, OutgoingHttpHeaders>> = {
  UNAUTHENTICATED: { 'WWW-Authenticate': 'Bearer' },
  OVERLOADED: { 'Retry-After': '1' },
  UNAVAILABLE: { 'Retry-After': '1' },
};
const SAFE_ID = /^[\w.:-]{1,128}$/;

/** The caller's `X-Request-Id`, or one made up when it is first needed. */
function requestIdOf(request: Request): string {
  const given = request.headers['x-request-id'];
  if (typeof given === 'string' && SAFE_ID.test(given)) return given;
  request.headers['x-request-id'] = randomUUID();
  return request.headers['x-request-id'];
}

/** What a log line says of a request: its ids, and none of its data. */
export function logFields(request: Request, body: unknown) {
  const idIn = (field: string) => {
    const id = isJsonObject(body) ? body[field] : undefined;
    return typeof id === 'string' && SAFE_ID.test(id) ? id : undefined;
  };
  const { method, path } = request;
  return { requestId: requestIdOf(request), method, path, pipelineId: idIn('pipelineId'), taskId: idIn('taskId') };
}

export class Failures {
  constructor(
    private readonly logger: Logger,
    private readonly metrics: Metrics | undefined,
  ) {}

  send(error: unknown, request: Request, response: Response, body?: unknown): void {
    const envelope = this.envelope(error, request, body);
    const { status } = envelope;
    const httpStatus = error instanceof PipelineFailed ? error.httpStatus : HTTP_STATUS_BY_CODE[status];
    if (response.headersSent) response.destroy();
    else sendJson(response, httpStatus, stringifyJson(envelope), HEADERS_BY_CODE[status]);
  }

  envelope(error: unknown, request: Request, body?: unknown): RefusalEnvelope {
    const fields = logFields(request, body);
    const { code, message, details } = refusalFor(error, this.logger, fields);
    this.metrics?.refused(code);
    // The message may quote the caller's data, and stays out of the log.
    if (this.logger.isDebugEnabled()) this.logger.debug('Request refused', { ...fields, code });
    const errorFields = error instanceof PipelineFailed && error.errorFields;
    return { data: null, status: code, error: { message, ...errorFields, details, requestId: fields.requestId } };
  }
}
