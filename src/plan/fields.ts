/** The fields that actions, items and triggers share. */
import { z } from 'zod';
import { amqpName } from '../common/model/fields.ts';

/** Text that may hold `${…}`, and so is checked once it is rendered. */
export const template = z.string().min(1);
export const guard = z.string().min(1).describe('A CEL expression that must hold.');

export const eventName = amqpName.refine((text) => !text.includes('${'), 'must be plain text, without `${…}`');
