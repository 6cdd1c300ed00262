/** Sends the commands that are waiting in one request, and settles each as soon as its own answer arrives. */
import type { Envelope } from '../../api/answers.ts';
import { MAX_BATCH_COMMANDS } from '../../common/model/limits.ts';
import { PREFIX, queryText } from './endpoints.ts';
import { errorOf, ShiftlineError } from './error.ts';
import type { Requester } from './requester.ts';

/** Even at three bytes a character, this stays below the service's limit on a body. */
const MAX_BATCH_CHARACTERS = 1_000_000;
/** While a request is in flight, commands collect for the next one, but never for longer than this. */
const MAX_DELAY_MS = 50;
/** This many commands are sent without that delay: the service can decide them while it commits the others. */
const MIN_PARALLEL_BATCH = 16;
/** Further commands wait here. The service would refuse them as overload, and they would crowd out other clients. */
const MAX_IN_FLIGHT = 2 * MAX_BATCH_COMMANDS;

interface Command {
  text: string;
  wait: string | undefined;
  signal: AbortSignal | undefined;
  /** Its caller does not read the answer's `data`. */
  isBrief: boolean;
  /** Sends it to its own route instead. */
  sendAlone(wait: string | undefined): Promise<unknown>;
}

interface Waiting {
  command: Command;
  resolve(data: unknown): void;
  reject(error: unknown): void;
}

type IndexedEnvelope = Envelope<unknown> & { index: number };

const defer = (run: () => void) => void (globalThis.setImmediate ?? queueMicrotask)(run);

export class Batcher {
  /** Grouped by `wait`, since a request has only one. */
  private readonly waiting = new Map<string | undefined, Waiting[]>();
  /** The latest request, while new commands wait for its answer. */
  private ahead: Waiting[] | undefined;
  private commandsInFlight = 0;
  private isScheduled = false;

  constructor(private readonly requester: Requester) {}

  send(command: Command): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const group = this.waiting.get(command.wait) ?? [];
      if (group.push({ command, resolve, reject }) === 1) this.waiting.set(command.wait, group);
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.isScheduled || this.waiting.size === 0) return;
    this.isScheduled = true;
    defer(() => {
      this.isScheduled = false;
      for (const [wait, group] of this.waiting) {
        // A request with `wait` is slow by design, so it is sent at once, and no other waits for its answer.
        while (group.length > 0 && (wait !== undefined || this.maySend(group))) {
          const batch = takeBatch(group);
          if (batch.length > 0) void (wait === undefined ? this.postAhead(batch) : this.post(batch, wait));
        }
        if (group.length === 0) this.waiting.delete(wait);
      }
    });
  }

  private maySend(group: Waiting[]): boolean {
    return (!this.ahead || group.length >= MIN_PARALLEL_BATCH) && this.commandsInFlight < MAX_IN_FLIGHT;
  }

  private async postAhead(batch: Waiting[]): Promise<void> {
    const letOthersGo = () => {
      if (this.ahead === batch) this.ahead = undefined;
      this.schedule();
    };
    this.ahead = batch;
    this.commandsInFlight += batch.length;
    const timer = setTimeout(letOthersGo, MAX_DELAY_MS);
    await this.post(batch);
    clearTimeout(timer);
    this.commandsInFlight -= batch.length;
    letOthersGo();
  }

  private async post(batch: Waiting[], wait?: string): Promise<void> {
    const unanswered = new Map(batch.entries());
    const settle = (line: string) => {
      const envelope = this.requester.readEnvelope(line[0] === ',' ? line.slice(1) : line) as IndexedEnvelope;
      const waiting = unanswered.get(envelope?.index);
      if (!waiting) return;
      unanswered.delete(envelope.index);
      if (envelope.status === null) waiting.resolve(envelope.data);
      else waiting.reject(errorOf(envelope));
    };
    const brief = batch.every(({ command }) => command.isBrief);
    const path = `${PREFIX}/batch${queryText({ stream: true, brief, wait })}`;
    const body = `{"commands":[${batch.map(({ command }) => command.text).join()}]}`;
    try {
      await this.requester.stream({ method: 'POST', path, body, wait }, linesTo(settle));
      if (unanswered.size > 0) throw this.requester.unexpectedAnswer(200);
    } catch (error) {
      // The whole request is refused if one command nests too deep, or a proxy limits its size. So send each alone.
      const isSize = error instanceof ShiftlineError && error.code === 'TOO_LARGE';
      for (const { command, resolve, reject } of unanswered.values()) {
        if (isSize) resolve(command.sendAlone(wait));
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
    if (count === MAX_BATCH_COMMANDS || (count > 0 && characters > MAX_BATCH_CHARACTERS)) break;
    count += 1;
  }
  return group.splice(0, count).filter(({ command }) => !command.signal?.aborted);
}

/** Passes on each item's line of a streamed answer. It skips the first and last, which open and close the list. */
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
