/** `shiftline/postgres`: lets an adapter connect as the service does, with `new pg.Pool(postgresConfig(url))`. */
export { postgresConfig } from '../../postgres/client.ts';
