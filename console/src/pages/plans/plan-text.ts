import { type Plan, stringifyJson } from 'shiftline/client';

/** A version as the body that would register it. */
export const planText = ({ name, description, planDefinition }: Plan) =>
  stringifyJson({ name, description: description ?? undefined, planDefinition }, undefined, 2);
