import { sandboxSender } from './sandbox/sender.ts';

export const sender = sandboxSender('script');
