import { collected, inPages } from '../../support/batches.ts';
import { CALL_LIMITS } from '../limits.ts';
import { type Glance, WATCH_MS, type Watch, type WatchHint } from '../watching.ts';
import type { Listener } from './listener.ts';
import type { Server } from './server.ts';

export function postgresWatch(server: Server, listener: Listener, hint: WatchHint): Watch {
  return {
    async mark(ids) {
      for (let from = 0; from < ids.length; from += CALL_LIMITS.jobs)
        await server.write('mark', { ids: ids.slice(from, from + CALL_LIMITS.jobs), forMs: WATCH_MS });
    },
    glance: (ids) =>
      collected(inPages(ids, CALL_LIMITS.jobs, (some) => server.read<Glance[]>('glance', { ids: some }))),
    get isListening() {
      return listener.isListening;
    },
    close: listener.listen((kind, id) => {
      if (kind === 'job') hint(id === undefined ? undefined : [id]);
    }),
  };
}
