import { isJsonObject, type Json, type JsonObject } from '../common/json.ts';
import { UsageError } from './terminal/exit.ts';

/** An option's value: JSON, `@FILE`, or `-` for JSON on stdin. */
export async function readData(flag: string, given: string | undefined): Promise<Json | undefined> {
  if (given === undefined) return undefined;
  const { Document, readDocument, readText } = await import('../documents/read-document.ts');
  if (given === '-' || given === '@-') return new Document('stdin', await readText('-', 'stdin'), 'json').value;
  if (given.startsWith('@')) return (await readDocument(given.slice(1))).value;
  try {
    return new Document(flag, given, 'json').value;
  } catch (error) {
    throw new UsageError(`${(error as Error).message}\n${flag} takes JSON, @FILE, or - for stdin.`);
  }
}

export async function readParams(given: string | undefined): Promise<JsonObject | undefined> {
  const params = await readData('--params', given);
  if (params === undefined || isJsonObject(params)) return params;
  throw new UsageError('--params must be an object, such as {"orderId": 7}.');
}
