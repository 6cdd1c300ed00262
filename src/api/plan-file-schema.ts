import { z } from 'zod';
import { registerBody } from './bodies.ts';

/** The format of a plan file as a JSON Schema, in the draft that editors read best. */
export function planFileSchema(): object {
  return { title: 'Shiftline plan', ...z.toJSONSchema(registerBody, { target: 'draft-7' }) };
}
