import type { Session, Upkeep } from '../store/session.ts';
import { count } from '../support/describe.ts';
import type { Logger } from '../support/logger.ts';
import type { Endings } from './ending.ts';

/** Returns the jobs of dead workers to their queues. Each is settled under its own lease, so only one worker succeeds. */
export async function recoverLapsed(
  session: Session,
  upkeep: Upkeep,
  endings: Endings,
  logger: Logger,
): Promise<void> {
  for (let leases = await upkeep.lapsed(); leases.length > 0; leases = await upkeep.lapsed()) {
    const attempted = leases.map((lease) => endings.recovered(lease));
    const { refused } = await session.exchange(attempted, undefined);
    const recovered = attempted.filter((_, index) => !refused.has(index));
    if (recovered.length === 0) return;
    logger.warn({}, `Recovered ${count(recovered.length, 'job')} from a worker that stopped answering.`);
    for (const ending of recovered) endings.announce(ending);
  }
}
