import TinyQueue from 'tinyqueue';
import type { Limit } from '../../../engine/model.ts';

interface Permit {
  id: string;
  pipelineId: string;
  taskId: string;
  limit: Limit;
}

interface Line {
  waiting: TinyQueue<Permit>;
  granted: number;
}

/** Places under concurrency and rate limits, granted in the order that they were asked for. */
export class MemoryPermits {
  private readonly lines = new Map<string, Line>();
  private readonly states = new Map<string, 'waiting' | 'granted'>();

  constructor(private readonly onGrant: (permit: Permit) => void) {}

  ask(permit: Permit): void {
    this.states.set(permit.id, 'waiting');
    this.line(permit.limit).waiting.push(permit);
    this.grant(permit.limit);
  }

  isGranted(id: string): boolean {
    return this.states.get(id) === 'granted';
  }

  /** Frees a place, or withdraws the request for one. */
  remove(id: string, limit: Limit): void {
    if (this.isGranted(id)) this.line(limit).granted -= 1;
    this.states.delete(id);
    this.grant(limit);
  }

  private grant(limit: Limit): void {
    const line = this.line(limit);
    for (let permit = line.waiting.peek(); permit; permit = line.waiting.peek()) {
      const isWanted = this.states.has(permit.id);
      if (isWanted && line.granted >= permit.limit.max) return;
      line.waiting.pop();
      if (!isWanted) continue;
      line.granted += 1;
      this.states.set(permit.id, 'granted');
      this.onGrant(permit);
    }
    if (line.granted === 0) this.lines.delete(limit.key);
  }

  private line({ key }: Limit): Line {
    const line = this.lines.get(key) ?? { waiting: new TinyQueue<Permit>([], oldestFirst), granted: 0 };
    this.lines.set(key, line);
    return line;
  }
}

const oldestFirst = (left: Permit, right: Permit) => (left.id < right.id ? -1 : 1);
