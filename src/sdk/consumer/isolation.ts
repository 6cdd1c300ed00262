/**
 * Decides when a handler may start, so that a task which ends the process is told from its neighbours.
 *
 * A task with an unfinished run is a suspect. Suspects start in turns, and nothing else starts during a turn. They
 * share a time budget, so slow ones are soon all running, and handlers that wait for each other cannot deadlock. One
 * whose last run crashed in its own turn goes first, waits for the running handlers, and gets a whole budget.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunState } from '../../common/model/statuses.ts';
import { MINUTE_MS, SECOND_MS } from '../../common/time/units.ts';
import { within } from '../../common/time/within.ts';
import type { Attempt } from './attempt.ts';

/** It must come to exceed the time that a task takes to crash, so it grows with each crash. */
const BUDGET = { baseMs: SECOND_MS, growth: 3, maxMs: 15 * MINUTE_MS };
const MAX_HOLD_MS = SECOND_MS;
const CLAIM_DELAY_MS = SECOND_MS;

const isSuspect = ({ unfinishedRuns }: Attempt) => unfinishedRuns.length > 0;
const crashedInTurn = ({ unfinishedRuns }: Attempt) => (unfinishedRuns.at(-1) ?? 'shared') !== 'shared';
const budgetMs = ({ unfinishedRuns }: Attempt) =>
  Math.min(BUDGET.baseMs * BUDGET.growth ** unfinishedRuns.length, BUDGET.maxMs);

interface Turn {
  attempt: Attempt;
  phase: 'draining' | 'running' | 'overdue' | 'ending';
  timer?: NodeJS.Timeout;
}

class Isolation {
  /** Each stays until its report is answered, since a crash would lose that too. */
  private readonly running = new Set<Attempt>();
  /** In order of arrival, each with the function that lets it go on. */
  private readonly waiting = new Map<Attempt, () => void>();
  /** How many suspects share the budget: the most that have waited at once, since none did. */
  private sharers = 0;
  private holds = 0;
  private turn: Turn | undefined;

  /** Starts nothing until the service has said whether a redelivered task is a suspect. */
  holdUntil(answered: Promise<unknown>): void {
    this.holds += 1;
    void within(MAX_HOLD_MS, answered).then(() =>
      // By then the task has entered.
      setImmediate(() => {
        this.holds -= 1;
        this.advance();
      }),
    );
  }

  /** Returns nothing if the handler may start at once. Otherwise resolves when it may, or has been aborted. */
  enter(attempt: Attempt): Promise<void> | undefined {
    if (!this.turn && this.holds === 0 && !isSuspect(attempt)) {
      this.running.add(attempt);
      return undefined;
    }
    return new Promise((resolve) => {
      attempt.signal.addEventListener('abort', () => resolve());
      this.waiting.set(attempt, resolve);
      this.advance();
    });
  }

  /**
   * A claimed task is never run again, so another task's crash would fail it. A redelivered task may be about to crash
   * once more before it is a suspect, so claims wait briefly for those.
   */
  async beforeClaim(): Promise<void> {
    const isRisk = ({ ackHandles, message, isHandled }: Attempt) =>
      ackHandles[0]?.redelivered && !message.mustClaim && !isHandled;
    const until = performance.now() + CLAIM_DELAY_MS;
    while (performance.now() < until && [...this.running].some(isRisk)) await sleep(CLAIM_DELAY_MS / 20);
  }

  isWaiting(attempt: Attempt): boolean {
    return this.waiting.has(attempt);
  }

  leave(attempt: Attempt): void {
    this.running.delete(attempt);
    this.waiting.delete(attempt);
    if (this.turn?.attempt === attempt) this.endTurn(this.turn);
    else if (this.turn?.phase === 'draining') this.advance();
  }

  private advance(): void {
    const { turn } = this;
    if (!turn) {
      if (this.holds === 0) this.startNext();
    } else if (turn.phase === 'draining') {
      if (this.running.size === 0) void this.run(turn);
    } else if (turn.phase === 'overdue' && (this.waiting.size > 0 || this.running.size > 1)) {
      turn.phase = 'ending';
      // The service must know first, or it would blame this task for the next one's crash.
      void turn.attempt.announce('shared').then(() => this.endTurn(turn));
    }
  }

  private startNext(): void {
    const suspects = [...this.waiting.keys()].filter(isSuspect);
    const attempt = suspects.find(crashedInTurn) ?? suspects[0];
    if (!attempt) {
      this.sharers = 0;
      for (const other of this.waiting.keys()) this.admit(other)?.();
      return;
    }
    this.sharers = Math.max(this.sharers, suspects.length);
    const turn: Turn = { attempt, phase: 'draining' };
    this.turn = turn;
    if (this.running.size === 0 || !crashedInTurn(attempt)) void this.run(turn);
    else turn.timer = setTimeout(() => this.run(turn), budgetMs(attempt));
  }

  private async run(turn: Turn): Promise<void> {
    const { attempt } = turn;
    const state: RunState = this.running.size === 0 ? 'alone' : 'newest';
    clearTimeout(turn.timer);
    turn.phase = 'running';
    const start = this.admit(attempt);
    await attempt.announce(state);
    start?.();
    if (this.turn !== turn) return;
    const timeUp = () => {
      turn.phase = 'overdue';
      this.advance();
    };
    turn.timer = setTimeout(timeUp, budgetMs(attempt) / (crashedInTurn(attempt) ? 1 : this.sharers));
  }

  private admit(attempt: Attempt): (() => void) | undefined {
    const start = this.waiting.get(attempt);
    this.waiting.delete(attempt);
    this.running.add(attempt);
    return start;
  }

  private endTurn(turn: Turn): void {
    if (this.turn !== turn) return;
    clearTimeout(turn.timer);
    this.turn = undefined;
    this.advance();
  }
}

/** A crash ends every consumer in the process, so they all share one. */
export const isolation = new Isolation();
