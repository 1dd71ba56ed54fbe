// In a queue with `tenantConcurrency`, a job is `ready` if it is among as many of its tenant's best as the
// tenant has room to start. A claim reads only ready jobs, so it never steps over those that are held back.
import { LIMIT, type Queue, type Transaction } from './transaction.ts';

interface Touched {
  readonly queue: Queue;
  readonly tenant: string;
  joined: number;
}

interface Candidate {
  sort: number;
  turn: number;
  arrival: number;
  ready: number;
}

export class Caps {
  readonly #transaction: Transaction;
  readonly #touched = new Map<string, Touched>();

  constructor(transaction: Transaction) {
    this.#transaction = transaction;
  }

  /** The tenant's jobs or its room have changed. A claim needn't say so: it lessens both alike. */
  touch(queue: Queue, tenant: string | null, joined = 0): void {
    if (tenant === null || queue.settings.tenantConcurrency === undefined) return;
    const name = `${queue.name}\n${tenant}`;
    const touched = this.#touched.get(name) ?? { queue, tenant, joined: 0 };
    touched.joined += joined;
    this.#touched.set(name, touched);
  }

  flush(): void {
    for (const touched of this.#touched.values()) this.#admit(touched);
    this.#touched.clear();
  }

  #admit({ queue, tenant, joined }: Touched): void {
    const { db } = this.#transaction;
    const running = db.get<{ n: number }>(
      'SELECT count(*) AS n FROM running WHERE queue = ? AND tenant = ?',
      queue.name,
      tenant,
    );
    const room = Math.max(0, (queue.settings.tenantConcurrency ?? 0) - (running?.n ?? 0));
    // Each job that joined can have pushed one ready job past the edge.
    const best = db.all<Candidate>(
      `SELECT sort, turn, arrival, ready FROM waiting INDEXED BY waiting_by_tenant
       WHERE queue = ? AND capped_tenant = ? ORDER BY sort, turn, arrival ${LIMIT}`,
      queue.name,
      tenant,
      room + joined,
    );
    best.forEach(({ sort, turn, arrival, ready }, index) => {
      const wanted = Number(index < room);
      if (ready === wanted) return;
      const sql =
        'UPDATE waiting SET ready = ? WHERE queue = ? AND lane = 0 AND sort = ? AND turn = ? AND arrival = ?';
      db.run(sql, wanted, queue.name, sort, turn, arrival);
    });
  }
}
