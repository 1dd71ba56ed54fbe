import { defineJob, PermanentError } from 'fairturn';
import { z } from 'zod';

/** In a dynamic queue the highest priority runs first, and tenants take turns. */
export const queues = { exports: { dynamic: true } };

export const sendMail = defineJob({
  name: 'SendMail',
  queue: 'mail',
  input: z.object({ to: z.email(), subject: z.string() }),
  retry: 5,
  timeout: '30s',
  run({ to, subject }, job) {
    // Any other error is retried. This one sends the job straight to the dead set.
    if (to.endsWith('.invalid')) throw new PermanentError(`${to} can't receive mail`);
    job.log.info(`Mailed ${to}: ${subject}`);
  },
});

export const exportOrders = defineJob({
  name: 'ExportOrders',
  queue: 'exports',
  input: z.object({ month: z.string(), email: z.email() }),
  timeout: '5m',
  async run({ month, email }, job) {
    job.log.info(`Exported ${month} for ${job.tenant}`);
    await job.enqueue(sendMail, { to: email, subject: `Your orders of ${month}` });
  },
});

/** fairturn.yml runs this every night. */
export const removeOldExports = defineJob({
  name: 'RemoveOldExports',
  queue: 'exports',
  run: (_, job) => job.log.info('Removed the old exports'),
});
