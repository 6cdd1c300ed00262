/**
 * Consumes `queue`, and hands whatever has arrived to `report`, at most `lanes` batches at a time, never waiting
 * to fill one. A batch is acknowledged with one frame, after its report and all earlier ones were answered.
 */
export async function consumeInBatches(channel, queue, { lanes, report }) {
  const MAX_BATCH = 1000;
  const waiting = [];
  let busy = 0;
  let acknowledged = Promise.resolve();

  function flush() {
    if (waiting.length === 0 || busy === lanes) return;
    busy++;
    const messages = waiting.splice(0, MAX_BATCH);
    acknowledged = Promise.all([report(messages), acknowledged]).then(() => {
      busy--;
      flush();
      channel.ack(messages.at(-1), true);
    });
  }

  await channel.assertQueue(queue, { durable: true });
  await channel.prefetch(MAX_BATCH * lanes);
  await channel.consume(queue, (message) => {
    if (waiting.push(message) === 1) setImmediate(flush);
  });
}
