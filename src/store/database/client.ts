import pg from 'pg';

/** A pg client whose connection can neither end the process nor keep it alive. */
export class Client extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    // The query that a broken connection fails reports it. Without a listener, the event would be thrown.
    this.on('error', () => {});
    // pg says goodbye and waits for the server to close the socket, which a frozen server never does.
    this.once('connect', () => {
      const { stream } = this.connection;
      stream.once('finish', () => stream.destroy());
    });
  }
}
