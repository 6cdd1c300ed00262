/** What one request holds in memory, counted toward its replica's limits until its answer has been sent. */

import type { Refusal } from '../common/model/errors.ts';
import { MIB } from '../common/time/units.ts';
import { type AnswerKind, type LoadShedder, overloaded } from './load-shedder.ts';

/** For a request whose answer has many parts: a batch, or a list of MCP calls. */
const MAX_ANSWER_BYTES = 32 * MIB;
/** One body keeps out other large ones at most, whatever it weighs. */
const MAX_BODY_WEIGHT = 32 * MIB;
const ANSWER_TOO_LARGE = overloaded('as much to answer to this request as it holds for one');

export class RequestMemory {
  answerBytes = 0;
  isClosed = false;
  private bodyBytes = 0;

  constructor(readonly loadShedder: LoadShedder) {}

  /** Counts what has been `received` of a body, unless one of the `expected` size does not fit. */
  holdBody(received: number, expected: number, startsPipelines: boolean): Refusal | undefined {
    const refusal = this.loadShedder.refusalForBody(expected, this.bodyBytes, startsPipelines);
    if (!refusal) this.setBodyBytes(Math.min(received, MAX_BODY_WEIGHT));
    return refusal;
  }

  releaseBody(): void {
    this.setBodyBytes(0);
  }

  /** For a body that stays in memory while its answer is sent. A slow reader must not get other bodies refused. */
  countBodyAsAnswer(): void {
    this.countAnswer(this.bodyBytes);
    this.releaseBody();
  }

  countAnswer(change: number): void {
    if (this.isClosed) return;
    this.answerBytes += change;
    this.loadShedder.countAnswerBytes(change);
  }

  close(): void {
    this.releaseBody();
    this.countAnswer(-this.answerBytes);
    this.isClosed = true;
  }

  private setBodyBytes(bytes: number): void {
    if (this.isClosed) return;
    this.loadShedder.countBodyBytes(bytes - this.bodyBytes);
    this.bodyBytes = bytes;
  }
}

/** The memory for an answer, or for one part of it: first an estimate, and then the size of its text. */
export class Reservation {
  private bytes = 0;

  constructor(private readonly memory: RequestMemory) {}

  /** Replaces the earlier estimate. The answer is judged by its whole size, so many small parts make a large one. */
  reserve(bytes: number, kind: AnswerKind): Refusal | undefined {
    this.set(0);
    const { answerBytes } = this.memory;
    return answerBytes >= MAX_ANSWER_BYTES ? ANSWER_TOO_LARGE : this.reserveAlone(bytes, kind, answerBytes + bytes);
  }

  /** For the part that is sent next, which the parts that wait behind it must not keep out. */
  reserveAlone(bytes: number, kind: AnswerKind, judgedBytes = bytes): Refusal | undefined {
    this.set(0);
    const refusal = bytes > 0 ? this.memory.loadShedder.refusalForAnswer(judgedBytes, kind) : undefined;
    if (!refusal) this.set(bytes);
    return refusal;
  }

  require(bytes: number, kind: AnswerKind): void {
    const refusal = this.reserve(bytes, kind);
    if (refusal) throw refusal;
  }

  set(bytes: number): void {
    this.memory.countAnswer(bytes - this.bytes);
    this.bytes = bytes;
  }
}
