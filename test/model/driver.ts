// Plays a worker's part by hand against a real store, so that a run is quick and has one possible outcome.
import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { connectWithClock } from '../../dist/client/connect.js';
import { buried, GONE, handedBack, inFront, putOff } from '../../dist/job/destination.js';
import { readJob } from '../../dist/job/payload.js';
import { LedChore } from '../../dist/worker/chores/led-chore.js';
import { promotion } from '../../dist/worker/chores/promotion.js';
import { recordingLogger } from '../support/clients.ts';
import { openConnection, postgresUrl } from '../support/postgres.ts';
import { startRedis } from '../support/redis-server.ts';
import { scratchFolder } from '../support/scratch.ts';
import { planOf } from '../support/sessions.ts';
import { postgresRemains, redisRemains, sqliteRemains } from './remains.ts';
import { emptyPostgres, virtualClock } from './virtual-time.ts';

const WORKER = { id: 'model', leaseMs: 3_600_000, queues: [{ name: 'default' }] };

class Driver {
  /** What the last claim said: how many ms to wait before the next, if nothing else happens. */
  retryInMs = Infinity;
  #ids = new Map();
  #leases = new Map();

  static async open(store, clock, remains) {
    const client = await connectWithClock({ ...store, logger: recordingLogger() }, clock);
    const session = (await client.core.ready()).openSession(WORKER, { work() {}, due() {} });
    return Object.assign(new Driver(), {
      client,
      queue: client.queue('default'),
      session,
      clock,
      remains,
    });
  }

  async enqueue(name, options) {
    this.#ids.set(name, await this.client.enqueue('Job', name, options));
  }

  async enqueueAll(jobs) {
    const ids = await this.client.enqueueMany(
      'Job',
      jobs.map(({ name, ...options }) => ({ input: name, ...options })),
    );
    jobs.forEach(({ name }, index) => this.#ids.set(name, ids[index]));
  }

  job(name) {
    return this.client.job(this.#ids.get(name));
  }

  /** The queue's handle, or with a name that of a tenant. */
  handleOf(tenant) {
    return tenant === undefined ? this.queue : this.queue.tenant(tenant);
  }

  async order() {
    return (await this.queue.peek({ limit: 100_000 })).map((job) => job.input);
  }

  /** Ends the named runs and fills `slots` in one call, as a worker does. Gives the names of the jobs taken. */
  async exchange(endings, slots = 0) {
    const settlements = endings.map(({ name, outcome, delayMs, hold }) => {
      const lease = this.#leases.get(name);
      const job = readJob(lease.payload, lease.queue);
      const destinations = {
        done: () => GONE,
        failed: () => putOff(job, 'retrying', delayMs, this.clock.now()),
        died: () => buried(job, this.clock.now()),
        stopped: () => handedBack(job),
        turnedAway: () => inFront(job),
        expired: () => GONE,
      };
      return {
        lease,
        hold,
        destination: destinations[outcome](),
        unstarted: ['turnedAway', 'expired'].includes(outcome),
      };
    });
    const plan = slots > 0 ? planOf(slots) : undefined;
    const { refused, offers } = await this.session.exchange(settlements, plan);
    if (refused.size > 0) throw new Error(`${this.client.url} refused a settlement`);
    const offer = offers.get('default');
    if (plan) this.retryInMs = offer?.end === 'unready' ? 0 : (offer?.retryInMs ?? Infinity);
    return (offer?.leases ?? []).map((lease) => {
      const [name] = readJob(lease.payload).args;
      this.#leases.set(name, lease);
      return name;
    });
  }

  async promote() {
    const { upkeep } = this.session;
    const chore = new LedChore(promotion(upkeep), upkeep, this.clock);
    while ((await chore.step()).hasMore);
  }

  async sweep() {
    while (await this.session.upkeep.sweep());
  }

  async close() {
    await this.remains.close();
    this.session.close();
    await this.client.close();
  }
}

/** Gives a function that runs its argument with a virtual clock and an empty store of each kind. */
export async function startStores() {
  const folder = scratchFolder();
  const { url, redis } = await startRedis();
  const postgres = { url: postgresUrl() };
  postgres.connection = await openConnection(postgres.url);
  // One for all the runs, since each new connection compiles and plans the store's functions again.
  const pool = new pg.Pool({ connectionString: postgres.url, max: 2 });
  onTestFinished(() => pool.end());
  let runs = 0;
  return async (run) => {
    const path = join(folder, `${runs++}.db`);
    await redis.flushall();
    await emptyPostgres(postgres);
    const clock = await virtualClock(redis, postgres);
    const drivers = [
      await Driver.open({ url: `sqlite:${path}` }, clock, sqliteRemains(path)),
      await Driver.open({ url }, clock, redisRemains(redis)),
      await Driver.open({ url: postgres.url, postgres: pool }, clock, postgresRemains(postgres)),
    ];
    try {
      await run({ clock, drivers, onAll: (act) => Promise.all(drivers.map(act)) });
    } finally {
      await Promise.all(drivers.map((driver) => driver.close()));
    }
  };
}
