/** What the host and a module's process tell each other. */
import type { LogLevel } from '../logger.ts';
import type { ModuleFiles } from './folder.ts';

export const BEAT_MS = 250;
/** After the drain, for closing connections and the module's own `stop`. */
export const CLOSING_MS = 5000;

export interface Assignment {
  directory: string;
  files: ModuleFiles;
  logLevel: LogLevel;
  /** The plans that this module has registered since the host started: each name with a hash of its body. */
  registered: [string, string][];
}

export type Order = 'start' | 'stop';

/** A file that the module depends on, as it was just before it was read. */
export type FileUse = { type: 'uses'; file: string; stamp: string };

export type News =
  | FileUse
  | { type: 'beat' }
  | { type: 'registered'; plan: string; digest: string }
  | { type: 'loaded'; drainMs: number; hangMs: number }
  | { type: 'started' }
  | { type: 'failed'; reason: string };
