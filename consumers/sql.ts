export { receiver } from './sql/receive.ts';
export { sender } from './sql/send.ts';
