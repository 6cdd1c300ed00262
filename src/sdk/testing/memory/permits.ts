import type { Limit } from '../../../engine/model.ts';
import { grantable } from '../../../rules/permits.ts';

interface Permit {
  permitId: string;
  pipelineId: string;
  taskId: string;
  max: number;
}

/** The permits of concurrency and rate limits. */
export class MemoryPermits {
  /** Permits are asked for in the order of their ids, so each `waiting` is oldest first. */
  private readonly byKey = new Map<string, { waiting: Map<string, Permit>; granted: Set<string> }>();

  constructor(private readonly onGrant: (permit: Omit<Permit, 'max'>) => void) {}

  ask(permit: Omit<Permit, 'max'>, { key, max }: Limit): void {
    const permits = this.byKey.get(key) ?? { waiting: new Map(), granted: new Set() };
    permits.waiting.set(permit.permitId, { ...permit, max });
    this.byKey.set(key, permits);
    this.grant(key);
  }

  /** Returns a granted permit, or withdraws the request for one. */
  remove(permitId: string, { key }: Limit): void {
    this.byKey.get(key)?.waiting.delete(permitId);
    this.byKey.get(key)?.granted.delete(permitId);
    this.grant(key);
  }

  private grant(key: string): void {
    const permits = this.byKey.get(key);
    if (!permits) return;
    for (const { max: _, ...permit } of grantable(permits.waiting.values(), permits.granted.size)) {
      permits.waiting.delete(permit.permitId);
      permits.granted.add(permit.permitId);
      this.onGrant(permit);
    }
  }
}
