import winston from 'winston';
import { isNamedLikeSecret, REDACTED } from './common/secrets/redacted.ts';

export const LOG_LEVELS = ['silent', 'error', 'warn', 'info', 'debug'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** One JSON object to a line, on stderr. */
export function createLogger(level: LogLevel): winston.Logger {
  const replacer = (key: string, value: unknown) => (isNamedLikeSecret(key) ? REDACTED : value);
  return winston.createLogger({
    level: level === 'silent' ? 'error' : level,
    silent: level === 'silent',
    format: winston.format.combine(winston.format.timestamp(), winston.format.json({ replacer })),
    transports: [new winston.transports.Stream({ stream: process.stderr })],
  });
}
