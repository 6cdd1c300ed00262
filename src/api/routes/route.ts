import type { z } from 'zod';
import type { ANY_CALLER } from '../../common/permissions.ts';

export const API_PREFIX = '/api/workflow';

export type Permission = 'read' | 'plan:write' | 'pipeline:write' | 'task:work' | 'run' | 'operate' | typeof ANY_CALLER;

export interface Route {
  method: 'get' | 'post';
  /** Under `API_PREFIX`. It may hold one `:name`. */
  path: string;
  /** The path is not under `API_PREFIX`. */
  atRoot?: true;
  /** The caller needs one of these. */
  permissions: readonly [Permission, ...Permission[]];
  /** What the path's `:id` names. A caller without `read` must have started it, or its top-level parent. */
  ownership?: 'pipeline';
  summary: string;
  description: string;
  body?: z.ZodType;
  /** Checked in place of `body`, where the handler does the rest of the checking. */
  frame?: z.ZodType;
  query?: z.ZodType;
  /** The `data` of a success. */
  answer: z.ZodType;
  /** The `data` of a 202. */
  pending?: z.ZodType;
  /** The media type of a body that may be other than JSON. The handler then reads the body itself. */
  rawBody?: string;
  /** The media type of an answer that has no envelope. */
  rawAnswer?: string;
}

export const fullPath = ({ path, atRoot }: Route): string => (atRoot ? path : API_PREFIX + path);
