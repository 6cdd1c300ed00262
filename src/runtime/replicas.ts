/**
 * Hints to other replicas, so that they need not wait for their next look at the database. A NOTIFY inside a commit
 * would make all commits take turns, so hints are sent afterwards, several at a time, and only if another replica exists.
 */
import type { Database } from '../store/database/index.ts';

const GATHER_MS = 5;
const ANNOUNCE_MS = 5000;
/** A notification takes 7,900 bytes. This leaves room for one more hint, however long. */
const PAYLOAD_BYTES = 7000;

type Hint = 'atRest' | 'released';

export class Replicas {
  private heardAt = 0;
  private hints = new Set<string>();
  private readonly announcing: NodeJS.Timeout;

  constructor(
    private readonly database: Database,
    listeners: Record<Hint, (subject: string) => void>,
  ) {
    const announce = () => database.tellReplicas('');
    database.onReplicaNews((payload) => {
      if (!this.hasPeers) announce();
      this.heardAt = this.database.now();
      // Ids and queue names hold no control characters.
      for (const line of payload.split('\n')) {
        const [kind, subject = ''] = line.split('\t');
        if (kind === 'atRest' || kind === 'released') listeners[kind](subject);
      }
    });
    this.announcing = setInterval(announce, ANNOUNCE_MS);
    announce();
  }

  tell(kind: Hint, subject: string): void {
    if (!this.hasPeers) return;
    if (this.hints.size === 0) setTimeout(() => this.flush(), GATHER_MS).unref();
    this.hints.add(`${kind}\t${subject}\n`);
  }

  close(): void {
    clearInterval(this.announcing);
    this.flush();
  }

  private get hasPeers(): boolean {
    return this.database.now() - this.heardAt < 3 * ANNOUNCE_MS;
  }

  private flush(): void {
    let [payload, bytes] = ['', 0];
    for (const hint of this.hints) {
      payload += hint;
      bytes += Buffer.byteLength(hint);
      if (bytes < PAYLOAD_BYTES) continue;
      this.database.tellReplicas(payload);
      [payload, bytes] = ['', 0];
    }
    if (bytes > 0) this.database.tellReplicas(payload);
    this.hints = new Set();
  }
}
