/** The first signal that asks the process to stop. The listeners stay: under npm, one Ctrl-C arrives twice. */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
}
