/** The queues and exchanges that a plan may not name. Each function gives the reason, or undefined for a free name. */

const OWN = /^shiftline\.(replies|parked|triggers|installations|cancellations|events|watch)(\.|$)/;
const OWN_QUEUE = /^shiftline\.((replies|parked)(\.|$)|(triggers|answers)\.)/;

export function reservedQueue(name: string): string | undefined {
  if (name.startsWith('amq.')) return 'RabbitMQ keeps the queues whose names start with "amq."';
  return OWN_QUEUE.test(name) ? "it is one of Shiftline's own queues" : undefined;
}

/** `amq.topic` and its like are there to be used. */
export function reservedExchange(name: string): string | undefined {
  if (name === 'amq.default' || name.startsWith('amq.rabbitmq.')) return "it is one of RabbitMQ's internal exchanges";
  return OWN.test(name) ? "it is one of Shiftline's own exchanges" : undefined;
}
