/**
 * The engine cannot wait for a query. Where a command needs something that has not been read, this is thrown through
 * it, which undoes the command. Whoever catches it awaits `read`, and runs the command again.
 */
export class NotRead extends Error {
  /** `earlierReads` is how often the same command has been interrupted before. */
  constructor(readonly read: (earlierReads: number) => Promise<unknown>) {
    super('A command needs data that has not been read');
  }
}
