/** What the host and a module's process tell each other. */
import type { LogLevel } from '../logger.ts';
import type { ModuleFiles } from './folder.ts';

export const HEARTBEAT_MS = 250;
/** The time that a module gets, after its tasks have finished, to close connections and run its own `stop`. */
export const CLOSE_TIMEOUT_MS = 5000;

/** What a module's process is started with. */
export interface Assignment {
  directory: string;
  files: ModuleFiles;
  logLevel: LogLevel;
  /** The plans that this module has registered since the host started: each name with a hash of its body. */
  registered: [string, string][];
}

export type HostMessage = 'start' | 'stop';

/** A file that the module depends on, with its fingerprint from just before it was read. */
export type FileUse = { type: 'uses'; file: string; fingerprint: string };

export type ModuleMessage =
  | FileUse
  | { type: 'heartbeat' }
  | { type: 'registered'; plan: string; digest: string }
  | { type: 'loaded'; drainMs: number; hangMs: number }
  | { type: 'started' }
  | { type: 'failed'; reason: string };
