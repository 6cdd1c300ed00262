const MAX_TURN_MS = 100;

let turn: { since: number; over: Promise<void> } | undefined;

/**
 * The end of this turn of the event loop, if handlers have had their share of it. Many short ones that only compute
 * would otherwise run back to back and hold up every report and heartbeat, until RabbitMQ took the consumer for lost.
 */
export function spentTurn(): Promise<void> | undefined {
  turn ??= {
    since: performance.now(),
    over: new Promise((resolve) => setImmediate(resolve)).then(() => {
      turn = undefined;
    }),
  };
  return performance.now() - turn.since > MAX_TURN_MS ? turn.over : undefined;
}
