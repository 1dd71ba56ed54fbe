import { within } from '../support/waiting.ts';
import type { Engine } from './engine.ts';

export interface StopReport {
  /** The jobs that were cut off and put back. */
  handedBack: string[];
  /** The jobs whose ending or return the store did not confirm. They run again when the lease lapses. */
  unconfirmed: string[];
}

/** How long past its deadline a stop may spend handing jobs back. */
const GRACE_MS = 750;
/** The same for a store that is already failing: enough for one more try. */
const GRACE_IN_OUTAGE_MS = 150;

/** The stop sequence. The engine's slots must be closed already. */
export async function shutDown(engine: Engine, outOfTime: AbortSignal): Promise<StopReport> {
  const { slots, loop, chores, heartbeat, session, outage, conditions } = engine;
  slots.tellOfStop();
  // A claim that hangs is not waited for: whatever it may have taken is dealt with in the grace period.
  const isDone = (): boolean => slots.live().length === 0 && loop.unsettled.length === 0;
  let isWoundDown = !session.windDown;
  void session.windDown?.().then(() => {
    isWoundDown = true;
    conditions.changed();
  });
  await conditions.until(() => isWoundDown && isDone(), outOfTime);

  const abandoned = slots.abandon().map(({ job }) => job.id);
  conditions.changed();
  const graceEndsAt = performance.now() + (outage.ongoing ? GRACE_IN_OUTAGE_MS : GRACE_MS);
  const graceLeft = (): number => Math.max(0, graceEndsAt - performance.now());
  loop.hurry();
  const holdsNothing = await conditions.within(graceLeft(), () => !loop.isBusy && !loop.inDoubt);
  const unconfirmed = loop.unsettled.map(({ job }) => job.id);

  loop.close();
  chores.stop();
  const signOff = async (): Promise<void> => {
    await heartbeat.beat();
    await session.leave(holdsNothing);
  };
  // If this fails, the worker's entry expires by itself.
  await within(graceLeft(), signOff()).catch(() => {});
  session.close();
  return { handedBack: abandoned.filter((id) => !unconfirmed.includes(id)), unconfirmed };
}
