import { DAY_MS, HOUR_MS, MIB } from '../time/units.ts';

export const MAX_BODY_BYTES = 4 * MIB;
export const BODY_TOO_LARGE = `The body is larger than ${MAX_BODY_BYTES / MIB} MiB. Send a reference to large data instead.`;
export const MAX_WAIT_MS = HOUR_MS;
export const MAX_NESTING = 64;
/** A pipeline's params plus its results. */
export const MAX_DATA_BYTES = 4 * MIB;
export const MAX_NAME_LENGTH = 255;
/** Objects, lists and scalars in one plan: room for some 10,000 items. */
export const MAX_PLAN_VALUES = 100_000;
export const MAX_BATCH_COMMANDS = 1000;
export const MAX_PAGE_SIZE = 1000;
export const MAX_REHEARSED = 1_000_000;
export const MAX_POLL_TASKS = 1000;
/** The tasks that one command may create, and the size of their messages together. */
export const MAX_NEW_TASKS = 50_000;
export const MAX_NEW_MESSAGE_BYTES = 64 * MIB;
/** Below the 16 MiB that RabbitMQ 4 accepts by default. */
export const MAX_MESSAGE_BYTES = 15 * MIB;
/** AMQP's limit for a name, a routing key or a content type. */
export const MAX_SHORT_STRING_BYTES = 255;
/** An action's own headers, as JSON. Encoded for AMQP they take up to twice that, and amqplib has room for 64 KiB. */
export const MAX_HEADER_BYTES = 16_384;
export const MAX_AUTOMATIC_ITEMS = 100;
export const MAX_WAITING_SIGNALS = 1000;
/** The signals of one name that wait at one key, and their payloads. A constraint of the database repeats both. */
export const MAX_SIGNALS_AT_KEY = 25_000;
export const MAX_BYTES_AT_KEY = 1024 * MIB;
/** How long a signal sent to a key waits by default, and how long a key stays tied to its last listener. */
export const SIGNAL_LIFE_MS = 7 * DAY_MS;
/** How long a tick, an event or a message is remembered, so that it starts a plan once. */
export const TRIGGER_LIFE_MS = 7 * DAY_MS;
export const MAX_CHILD_DEPTH = 100;
export const MAX_FILE_BYTES = 100 * MIB;
export const MAX_FILES_AT_ONCE = 20;
