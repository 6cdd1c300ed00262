/** `shiftline/host`: what modules and adapters for `shiftline host` are written with. */

export { durationMs } from '../../common/duration.ts';
export { duration } from '../../common/fields.ts';
export { Document, DocumentError, readDocument, readText } from '../../documents/read-document.ts';
export * from './adapter.ts';
export * from './module.ts';
export { period } from './period.ts';
