import { expect, test } from 'vitest';
import { Connection } from '../../dist/store/redis/connection.js';
import { blockFor } from '../support/blocking.ts';
import { startRedis } from '../support/redis-server.ts';

test('a call does not time out because its own process was blocked', async () => {
  const { url } = await startRedis();
  const { hostname: host, port } = new URL(url);
  const connection = new Connection({ options: { host, port: Number(port) } }, { opened: async () => {} });
  // It has yet to connect, so it needs more than the one turn of the loop that reads a reply.
  const answer = connection.use(async (redis) => redis.echo(await redis.ping()), 1000);
  blockFor(2000);
  expect(await answer.finally(() => connection.close())).toBe('PONG');
});
