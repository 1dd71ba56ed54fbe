--@include ranks
--@include payload
-- Moves jobs between a queue's list and its sorted set: into the set while the queue is dynamic, and back
-- when it is made plain or must be ranked afresh. One script moves no more than this, over all queues.
local jobsToMove, bytesToMove = 200, 256 * 1024

local function mayMove() return jobsToMove > 0 and bytesToMove > 0 end

local function moved(payload)
  jobsToMove, bytesToMove = jobsToMove - 1, bytesToMove - #payload
end

-- The lowest goes first, to the end that workers pop, which leaves the list in run order.
local function unrankSome(q)
  if not q.stale then
    if shared('ZCARD', q.ranks) == 0 then return true end
    -- Once begun this must finish, even if the queue is marked again meanwhile.
    q.stale = true
    redis.call('HSET', q.key, 'stale', 1)
  end
  while mayMove() do
    local member = shared('ZRANGE', q.ranks, 0, 0)[1]
    if not member then
      forgetTurns(q)
      redis.call('UNLINK', readyKey(q))
      redis.call('HDEL', q.key, 'stale')
      q.stale = false
      wake(q)
      return true
    end
    local key = string.sub(member, ORDER_BYTES + 1)
    local record = recordOf(q, key, redis.call('HGET', recordsKey, key), member)
    local _, tenant, start = headerOf(record)
    shared('RPUSH', q.list, string.sub(record, start))
    redis.call('ZREM', q.ranks, member)
    redis.call('HDEL', recordsKey, key)
    if tenant ~= '' then redis.call('ZREM', lineKey(q, tenant), member) end
    moved(record)
  end
  return false
end

-- Says whether the queue is tidy and, if not, how many entries of its inbox are still owed a rank. Passing
-- that number to the next step keeps later arrivals from drawing the work out.
local function tidy(q, owed)
  if not isRanking(q) then
    if not unrankSome(q) then return false end
    owed = nil
  end
  if not q.dynamic then return true end
  owed = math.min(owed or math.huge, shared('LLEN', q.list))
  while owed > 0 and mayMove() do
    local payload = redis.call('LINDEX', q.list, -1)
    rank(q, factsOf(payload, q.aging), payload, 'back')
    redis.call('RPOP', q.list)
    moved(payload)
    owed = owed - 1
  end
  return owed == 0, owed
end
