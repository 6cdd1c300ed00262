/**
 * Hints to other replicas, so that they need not wait for their next look at the database. NOTIFY serialises commits,
 * so hints go out afterwards, gathered, and only where another replica has made itself heard.
 */
import type { Database } from '../store/database/index.ts';

const GATHER_MS = 5;
const GREETING_MS = 5000;
/** Within the 7,900 bytes of a notification, for the longest of hints. */
const PAYLOAD_BYTES = 7000;

type Hint = 'atRest' | 'released';

export class Replicas {
  private heardAt = 0;
  private hints = new Set<string>();
  private readonly greeting: NodeJS.Timeout;

  constructor(
    private readonly database: Database,
    listeners: Record<Hint, (subject: string) => void>,
  ) {
    const greet = () => database.tellReplicas('');
    database.onReplicaNews((payload) => {
      if (!this.hasCompany) greet();
      this.heardAt = this.database.now();
      // Ids and queue names hold no control characters.
      for (const line of payload.split('\n')) {
        const [kind, subject = ''] = line.split('\t');
        if (kind === 'atRest' || kind === 'released') listeners[kind](subject);
      }
    });
    this.greeting = setInterval(greet, GREETING_MS);
    greet();
  }

  tell(kind: Hint, subject: string): void {
    if (!this.hasCompany) return;
    if (this.hints.size === 0) setTimeout(() => this.flush(), GATHER_MS).unref();
    this.hints.add(`${kind}\t${subject}\n`);
  }

  close(): void {
    clearInterval(this.greeting);
    this.flush();
  }

  private get hasCompany(): boolean {
    return this.database.now() - this.heardAt < 3 * GREETING_MS;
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
