import winston from 'winston';

export const LOG_LEVELS = ['silent', 'error', 'warn', 'info', 'debug'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

const SECRET_NAME = /passw(or)?d|secret|api[-_]?key|token|credential|authorization/i;

/** One JSON object to a line, on stderr. */
export function createLogger(level: LogLevel): winston.Logger {
  const replacer = (key: string, value: unknown) => (SECRET_NAME.test(key) ? '[redacted]' : value);
  return winston.createLogger({
    level: level === 'silent' ? 'error' : level,
    silent: level === 'silent',
    format: winston.format.combine(winston.format.timestamp(), winston.format.json({ replacer })),
    transports: [new winston.transports.Stream({ stream: process.stderr })],
  });
}
