import { Session } from 'node:inspector/promises';

function ownerOf({ functionName, url }, parentUrl) {
  if (functionName === '(idle)') return 'waiting';
  if (/\/(dist|zod|@opentelemetry)\//.test(url)) return 'fairturn';
  // A native call has no file, so it is known by its caller.
  if (url.includes('/node_modules/') || (!url && parentUrl.endsWith('sqlite/database.js'))) return 'driver';
  return 'node';
}

/** Starts V8's sampler. The function that it gives stops it, and says where the microseconds went. */
export async function startProfile() {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.start');
  return async () => {
    const { nodes, samples, timeDeltas } = (await session.post('Profiler.stop')).profile;
    session.disconnect();
    const parentUrls = new Map(
      nodes.flatMap(({ children = [], callFrame }) => children.map((id) => [id, callFrame.url])),
    );
    const owners = new Map(
      nodes.map(({ id, callFrame }) => [id, ownerOf(callFrame, parentUrls.get(id) ?? '')]),
    );
    const spent = { fairturn: 0, driver: 0, node: 0, waiting: 0 };
    samples.forEach((id, index) => (spent[owners.get(id)] += timeDeltas[index]));
    return spent;
  };
}
