export { receiver } from './file/receive.ts';
export { sender } from './file/send.ts';
