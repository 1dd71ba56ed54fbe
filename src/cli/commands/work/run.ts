import type { WorkFlags } from './flags.ts';
import { createLog } from './log.ts';
import { logPlan, type Plan, withPlan } from './plan.ts';
import { exitSoon, type Orders, obeySignals } from './process.ts';
import { serve } from './serve.ts';
import { WorkerSet } from './worker-set.ts';

export async function runWorkers(flags: WorkFlags): Promise<void> {
  const log = createLog(flags.logLevel ?? 'info');
  const workers = new WorkerSet(log);
  let inCharge: Orders = workers;
  obeySignals({ stop: () => inCharge.stop(), quiet: () => inCharge.quiet() });

  const workHere = (plan: Plan): Promise<void> =>
    serve({
      plan,
      log,
      workers,
      async prepare(client, configs) {
        logPlan(plan, log);
        if (flags.metricsPort === undefined) return undefined;
        const { monitorWorkers } = await import('./monitor-workers.ts');
        return monitorWorkers({ flags, log, client, workers, configs });
      },
    });
  const supervise = async (plan: Plan): Promise<void> => {
    const { Supervisor } = await import('./supervisor/supervisor.ts');
    const supervisor = new Supervisor(flags, plan, log);
    inCharge = supervisor;
    if (workers.isQuiet) supervisor.quiet();
    await supervisor.run();
  };

  try {
    await withPlan(flags, log, (plan) => (plan.supervisor.processes ? supervise(plan) : workHere(plan)));
  } finally {
    exitSoon();
  }
}
