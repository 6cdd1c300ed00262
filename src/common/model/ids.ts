/** Inside the service an id is a bare lower-case uuid. Users see it with a prefix that tells its kind. */
export const ID_PREFIX = {
  plan: 'PLAN-',
  pipeline: 'PPLN-',
  transaction: 'TRST-',
  task: 'TASK-',
  job: 'BULK-',
  selection: 'SLCT-',
  signal: 'SGNL-',
  event: 'EVNT-',
  file: 'FILE-',
} as const;
export type IdKind = keyof typeof ID_PREFIX;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export function publicId(kind: IdKind, uuid: string): string {
  return ID_PREFIX[kind] + uuid;
}

/** The uuid in a public id, or undefined where the text cannot name anything of that kind. */
export function uuidOf(kind: IdKind, id: string): string | undefined {
  const uuid = id.slice(ID_PREFIX[kind].length);
  return id.startsWith(ID_PREFIX[kind]) && UUID.test(uuid) ? uuid.toLowerCase() : undefined;
}

export function isUuid(text: string): boolean {
  return UUID.test(text);
}

/** A version 7 uuid begins with the millisecond in which it was made. */
export function timeOfId(uuid: string): number {
  return Number.parseInt(uuid.slice(0, 8) + uuid.slice(9, 13), 16);
}

/** Sorts before every id made at `time` or later, and after every earlier one. */
export function firstIdAt(time: number): string {
  const hex = Math.max(0, time).toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}-0000-0000-000000000000`;
}
