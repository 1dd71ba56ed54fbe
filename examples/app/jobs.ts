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

export const sumSales = defineJob({
  name: 'SumSales',
  queue: 'exports',
  input: z.object({ month: z.string() }),
  run({ month }, job) {
    job.log.info(`Summed ${month} for ${job.tenant}`);
    return { euros: 1200 };
  },
});

/** A flow. It holds no slot while its children run, and then starts again from the top with their results. */
export const reportQuarter = defineJob({
  name: 'ReportQuarter',
  queue: 'exports',
  input: z.object({ months: z.array(z.string()), email: z.email() }),
  async run({ months, email }, job) {
    const items = months.map((month) => ({ input: { month } }));
    const sales = await job.children('sum', sumSales, items);
    const euros = sales.reduce((total, month) => total + month.euros, 0);
    // Inside a step, since the handler runs once more after the mail.
    await job.step('file', () => job.log.info(`Filed the quarter of ${job.tenant}`));
    await job.child('mail', sendMail, { to: email, subject: `You sold for ${euros} euros` });
  },
});

/** fairturn.yml runs this every night. */
export const removeOldExports = defineJob({
  name: 'RemoveOldExports',
  queue: 'exports',
  run: (_, job) => job.log.info('Removed the old exports'),
});
