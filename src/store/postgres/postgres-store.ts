import { SyncedClock } from '../synced-clock.ts';
import type { Store, StoreOptions } from '../store.ts';
import { rosterOver } from '../worker-record.ts';
import { postgresJournals } from './journals.ts';
import { Listener } from './listener.ts';
import { addJobs, postgresTransactions } from './producer.ts';
import { postgresQueues } from './queues.ts';
import { postgresRecords } from './records.ts';
import { Server } from './server.ts';
import { PostgresSession } from './session.ts';
import { targetOf } from './target.ts';
import { postgresTenants } from './tenants.ts';

export async function openPostgresStore(url: string, options: StoreOptions): Promise<Store> {
  const target = await targetOf(url, options);
  const { timeoutMs, deadSet } = options;
  const clock = new SyncedClock(() => server.greet());
  const server: Server = new Server(target, { ...options, clock, patient: true });
  const listener = new Listener(target, timeoutMs);
  // A pool's own logger and client class can't be sent to a thread, and aren't needed there.
  const { log: _log, Client: _client, types: _types, ...postgresConfig } = target.config;
  return {
    kind: 'Postgres',
    url: target.url,
    remote: true,
    mayReorder: true,
    isShared: false,
    lacks: {},
    clock,
    add: (jobs) => addJobs(server, jobs),
    transactions: postgresTransactions(target),
    openSession: (worker, hints) =>
      new PostgresSession(target, { ...options, clock }, listener, worker, hints),
    queues: postgresQueues(server),
    records: postgresRecords(server, listener),
    journals: postgresJournals(server),
    tenants: postgresTenants(server),
    roster: rosterOver({
      records: () => server.read('workers'),
      command: (worker, command) => server.write('command', { worker, command }),
    }),
    leaseRenewer: {
      url: target.url,
      options: { timeoutMs, deadSet, postgresConfig },
      renew: (worker, leaseMs) => server.write('renew', { worker, leaseMs }),
    },
    async close() {
      listener.close();
      server.close();
    },
  };
}
