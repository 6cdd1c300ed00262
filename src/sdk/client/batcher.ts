/** Sends the commands that are waiting in one request, and settles each as soon as its own answer arrives. */
import type { Envelope } from '../../api/answers.ts';
import { MAX_BATCH_COMMANDS } from '../../common/limits.ts';
import { PREFIX } from './endpoints.ts';
import { errorOf, ShiftlineError } from './error.ts';
import type { Requester } from './requester.ts';

/** At three bytes for each, at worst, this stays below the service's limit on a body. */
const BATCH_CHARACTERS = 1_000_000;
/** While a request is out, commands gather for the next one, but never for longer than this. */
const PATIENCE_MS = 50;
/** So many are worth a request of their own: the service can decide them while it commits the others. */
const WORTH_SENDING = 16;
/** A flood of calls waits here. At the service it would be refused as overload, and crowd out other clients. */
const MAX_OUT = 2 * MAX_BATCH_COMMANDS;

interface Command {
  text: string;
  wait: string | undefined;
  signal: AbortSignal | undefined;
  /** Its caller does not read the answer's `data`. */
  isBrief: boolean;
  /** Sends it to its own route instead. */
  sendAlone(): Promise<unknown>;
}

interface Waiting {
  command: Command;
  resolve(data: unknown): void;
  reject(error: unknown): void;
}

const afterThisTurn = (run: () => void) => void (globalThis.setImmediate ?? queueMicrotask)(run);

export class Batcher {
  readonly #requester: Requester;
  /** By `wait`, which holds for a whole request. */
  readonly #waiting = new Map<string | undefined, Waiting[]>();
  /** The request that the waiting commands yield to. */
  #ahead: Waiting[] | undefined;
  #commandsOut = 0;
  #isScheduled = false;

  constructor(requester: Requester) {
    this.#requester = requester;
  }

  send(command: Command): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const group = this.#waiting.get(command.wait) ?? [];
      if (group.push({ command, resolve, reject }) === 1) this.#waiting.set(command.wait, group);
      this.#schedule();
    });
  }

  #schedule(): void {
    if (this.#isScheduled || this.#waiting.size === 0) return;
    this.#isScheduled = true;
    afterThisTurn(() => {
      this.#isScheduled = false;
      for (const [wait, group] of this.#waiting) {
        // A request that waits is slow by design, so it neither yields to another nor is yielded to.
        while (group.length > 0 && (wait !== undefined || this.#maySend(group))) {
          const batch = takeBatch(group);
          if (batch.length > 0) void (wait === undefined ? this.#postAhead(batch) : this.#post(batch, wait));
        }
        if (group.length === 0) this.#waiting.delete(wait);
      }
    });
  }

  #maySend(group: Waiting[]): boolean {
    return (!this.#ahead || group.length >= WORTH_SENDING) && this.#commandsOut < MAX_OUT;
  }

  async #postAhead(batch: Waiting[]): Promise<void> {
    const letOthersGo = () => {
      if (this.#ahead === batch) this.#ahead = undefined;
      this.#schedule();
    };
    this.#ahead = batch;
    this.#commandsOut += batch.length;
    const timer = setTimeout(letOthersGo, PATIENCE_MS);
    await this.#post(batch);
    clearTimeout(timer);
    this.#commandsOut -= batch.length;
    letOthersGo();
  }

  async #post(batch: Waiting[], wait?: string): Promise<void> {
    const unanswered = new Map(batch.entries());
    const settle = (line: string) => {
      const envelope = this.#requester.readEnvelope(line[0] === ',' ? line.slice(1) : line) as Envelope<unknown> & {
        index: number;
      };
      const waiting = unanswered.get(envelope?.index);
      if (!waiting) return;
      unanswered.delete(envelope.index);
      if (envelope.status === null) waiting.resolve(envelope.data);
      else waiting.reject(errorOf(envelope));
    };
    const brief = batch.every(({ command }) => command.isBrief);
    const path = `${PREFIX}/batch?stream=true&brief=${brief}${wait === undefined ? '' : `&wait=${encodeURIComponent(wait)}`}`;
    const body = `{"commands":[${batch.map(({ command }) => command.text).join()}]}`;
    try {
      await this.#requester.stream({ method: 'POST', path, body, wait }, linesTo(settle));
      if (unanswered.size > 0) throw this.#requester.foreignAnswer(200);
    } catch (error) {
      // One command that nests too deep, or a proxy's limit, has the whole request refused.
      const isSize = error instanceof ShiftlineError && error.code === 'TOO_LARGE';
      for (const { command, resolve, reject } of unanswered.values()) {
        if (isSize) resolve(command.sendAlone());
        else reject(error);
      }
    }
  }
}

function takeBatch(group: Waiting[]): Waiting[] {
  let count = 0;
  let characters = 0;
  for (const { command } of group) {
    characters += command.text.length + 1;
    if (count === MAX_BATCH_COMMANDS || (count > 0 && characters > BATCH_CHARACTERS)) break;
    count += 1;
  }
  return group.splice(0, count).filter(({ command }) => !command.signal?.aborted);
}

/** The first line only opens the list, and the last, which has no line end, closes it. */
function linesTo(take: (line: string) => void): (text: string) => void {
  let unfinished = '';
  let isFirst = true;
  return (text) => {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      if (!isFirst) take(line);
      isFirst = false;
    }
  };
}
