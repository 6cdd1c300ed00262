// Every connection between two parts passes through a TCP proxy here, so that a part can be cut off.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort, onCleanup } from '../test/support/resources.js';

/** One connection, as two sockets. While it is stalled nothing passes, not even the news that one end has closed. */
class Wire {
  #sockets = [];
  #isFlowing = false;

  constructor(client, ports, onGone) {
    this.ports = ports;
    this.onGone = onGone;
    this.#add(client);
  }

  async flow() {
    this.#isFlowing = true;
    this.dialling ??= this.#dial();
    await this.dialling;
    if (!this.#isFlowing) return;
    const [client, server] = this.#sockets;
    if (!server || client.destroyed || server.destroyed) return this.reset();
    client.unpipe().pipe(server).unpipe().pipe(client);
  }

  stall() {
    this.#isFlowing = false;
    for (const socket of this.#sockets) socket.unpipe().pause();
  }

  reset() {
    for (const socket of this.#sockets) socket.destroy();
    this.onGone();
  }

  /** As a load balancer does, it passes over a server that refuses. */
  async #dial() {
    for (const port of this.ports()) {
      const server = connect({ port, host: '127.0.0.1', noDelay: true, allowHalfOpen: true });
      try {
        await once(server, 'connect');
        return this.#add(server);
      } catch {}
    }
  }

  #add(socket) {
    this.#sockets.push(socket);
    socket.on('error', () => {});
    socket.on('close', () => {
      if (!this.#isFlowing) return;
      for (const other of this.#sockets) other.destroySoon();
      this.onGone();
    });
  }
}

export class Network {
  #links = [];

  /** A way from the part `from` to the part `to`, which listens on the first of `ports()` that answers. */
  async link(from, to, ports) {
    const link = { ends: [from, to], wires: new Set(), isCut: false };
    const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
      const wire = new Wire(client, ports, () => link.wires.delete(wire));
      link.wires.add(wire);
      if (!link.isCut) void wire.flow();
    });
    await once(server.listen(await freePort(), '127.0.0.1'), 'listening');
    onCleanup(() => server.close());
    this.#links.push(link);
    return server.address().port;
  }

  /** Silences the links of `part`: all of them, or those to `other`. */
  cut(part, other = part) {
    for (const link of this.#linksOf(part)) {
      if (!link.ends.includes(other)) continue;
      link.isCut = true;
      for (const wire of link.wires) wire.stall();
    }
  }

  /** The connections from before `resume`, are `reset`, or stay `silent` for ever, as those to a lost machine do. */
  mend(part, fate) {
    for (const link of this.#linksOf(part)) {
      if (!link.isCut) continue;
      link.isCut = false;
      for (const wire of link.wires) {
        if (fate === 'resume') void wire.flow();
        else if (fate === 'reset') wire.reset();
      }
      if (fate === 'silent') link.wires.clear();
    }
  }

  #linksOf(part) {
    return this.#links.filter(({ ends }) => ends.includes(part));
  }
}
