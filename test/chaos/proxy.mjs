// A TCP proxy on loopback that loses what it is told to.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A lost reply is followed by a broken connection after this long, so that the calls behind it are lost too. */
const CUT_AFTER_MS = 30;
/** For a call that could not be marked, whose reply may be behind others. */
const CUT_UNMARKED_AFTER_MS = 500;

/** A command that Redis doesn't know, and its answer. What comes before that answer is for earlier calls. */
const MARK = 'trap\r\n';
const MARK_REPLY = /-ERR unknown command 'trap'.*\r\n/;

/** Puts the mark before the script call that matches, if that call starts in these bytes. */
function marked(bytes, pattern) {
  const text = bytes.toString('latin1');
  const start = [...text.slice(0, text.search(pattern)).matchAll(/\*\d+\r\n\$\d\r\neval/g)].at(-1)?.index;
  return start === undefined
    ? undefined
    : Buffer.from(text.slice(0, start) + MARK + text.slice(start), 'latin1');
}

export class LossyProxy {
  /** By the port that each leads to. */
  #servers = new Map();
  #pipes = new Set();
  #traps = [];
  /** How many connections clients have made. */
  accepted = 0;

  /** Several ports are the nodes of a cluster. */
  static async start(...upstreamPorts) {
    const proxy = new LossyProxy();
    for (const port of upstreamPorts) {
      const server = createServer({ noDelay: true }, (client) => proxy.#accept(client, port));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      proxy.#servers.set(port, server);
    }
    return proxy;
  }

  get port() {
    return Object.values(this.natMap)[0].port;
  }

  /** For ioredis's option of this name, so that a client comes here for the addresses that nodes announce. */
  get natMap() {
    const through = ([port, server]) => [
      `127.0.0.1:${port}`,
      { host: '127.0.0.1', port: server.address().port },
    ];
    return Object.fromEntries([...this.#servers].map(through));
  }

  get clusterUrl() {
    return `redis+cluster://${Object.values(this.natMap).map(({ host, port }) => `${host}:${port}`)}`;
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  get openConnections() {
    return this.#pipes.size;
  }

  /** The server carries out the next request that matches, and the client never hears. Resolves to what was lost. */
  loseReply(pattern) {
    return new Promise((resolve) => this.#traps.push({ pattern, lost: resolve }));
  }

  /** Keeps the next request that matches and cuts its client off. Resolves to a function that delivers it late. */
  holdRequest(pattern) {
    return new Promise((resolve) => this.#traps.push({ pattern, held: resolve }));
  }

  /** The open connections stay open and carry nothing more, as behind a stuck firewall. New ones work. */
  blackHole() {
    for (const pipe of this.#pipes) pipe.isBlackHole = true;
  }

  cut() {
    for (const pipe of this.#pipes) pipe.destroy();
  }

  async close() {
    this.cut();
    await Promise.all([...this.#servers.values()].map((server) => once(server.close(), 'close')));
  }

  #accept(client, port) {
    const dial = () => connect({ host: '127.0.0.1', port, noDelay: true });
    const server = dial();
    const pipe = {
      client,
      server,
      dial,
      destroy: () => {
        this.#pipes.delete(pipe);
        client.destroy();
        server.destroy();
      },
    };
    this.accepted++;
    this.#pipes.add(pipe);
    for (const socket of [client, server]) socket.on('error', () => {}).on('close', pipe.destroy);
    client.on('data', (bytes) => pipe.isBlackHole || this.#onRequest(pipe, bytes));
    server.on('data', (bytes) => pipe.isBlackHole || this.#onReply(pipe, bytes));
  }

  #onRequest(pipe, bytes) {
    const index = pipe.trap ? -1 : this.#traps.findIndex(({ pattern }) => pattern.test(bytes.toString()));
    if (index >= 0) [pipe.trap] = this.#traps.splice(index, 1);
    const withMark = index >= 0 && pipe.trap.lost && marked(bytes, pipe.trap.pattern);
    if (index >= 0) pipe.isMarked = pipe.awaitsMark = Boolean(withMark);
    if (!pipe.trap?.held) return void pipe.server.write(withMark || bytes);
    pipe.destroy();
    pipe.trap.held(async () => {
      const late = pipe.dial();
      late.write(bytes);
      const [reply] = await once(late, 'data');
      late.destroy();
      return reply.toString();
    });
  }

  #onReply(pipe, bytes) {
    if (pipe.awaitsMark) {
      const [earlier, rest] = bytes.toString('latin1').split(MARK_REPLY);
      pipe.client.write(earlier, 'latin1');
      pipe.awaitsMark = rest === undefined;
      if (rest) this.#onReply(pipe, Buffer.from(rest, 'latin1'));
      return;
    }
    if (pipe.trap && pipe.isMarked && !pipe.swallowed && bytes.toString('latin1', 0, 9) === '-NOSCRIPT') {
      // The request was not carried out, and the client will send it again in full.
      this.#traps.unshift(pipe.trap);
      pipe.trap = undefined;
    }
    if (!pipe.trap) return void pipe.client.write(bytes);
    if (pipe.swallowed) return void pipe.swallowed.push(bytes);
    pipe.swallowed = [bytes];
    setTimeout(
      () => {
        pipe.destroy();
        pipe.trap.lost(Buffer.concat(pipe.swallowed).toString());
      },
      pipe.isMarked ? CUT_AFTER_MS : CUT_UNMARKED_AFTER_MS,
    );
  }
}

/** What tells fairturn's calls apart on the wire. */
export const CALLS = {
  enqueue: /"sender":/,
  commit: /"commits":/,
  children: /"enlist"/,
  step: /"record"/,
  claim: /"plan":/,
  settle: /\{"keys":\[[^\]]+\],"tokens":/,
};
