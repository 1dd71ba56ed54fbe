#!lua flags=allow-oom
--@include lease
-- Renews a worker's lease, and writes the heartbeat and the counters that Sidekiq's tools read.
local PROCESS_TTL = 60
local DAILY_STAT_TTL = 5 * 365 * 86400
local key = prefix .. request.worker

renew(request.worker, request.leaseMs)
shared('SADD', prefix .. 'processes', request.worker)
redis.call('HSET', key, unpack(request.process))
redis.call('EXPIRE', key, PROCESS_TTL)
-- Sidekiq renamed this hash after 6.4.1.
for _, work in ipairs({ key .. ':work', key .. ':workers' }) do
  redis.call('UNLINK', work)
  inBatches('HSET', work, request.work)
  redis.call('EXPIRE', work, PROCESS_TTL)
end

local function count(stat, amount)
  if amount == 0 then return end
  local daily = prefix .. stat .. ':' .. request.date
  -- A counter that someone has overwritten is not worth a lease.
  redis.pcall('INCRBY', prefix .. stat, amount)
  redis.pcall('INCRBY', daily, amount)
  redis.call('EXPIRE', daily, DAILY_STAT_TTL)
end

-- A queue's activity is a ring of buckets.
local function addActivity(new)
  local ring, bucket = own .. 'activity:' .. new.queue, math.floor(new.toMs / request.bucketMs)
  local slot = bucket % request.buckets
  local old = cjson.decode(redis.call('HGET', ring, slot) or '{}')
  if old.toMs and math.floor(old.toMs / request.bucketMs) == bucket then
    new.fromMs, new.toMs = math.min(old.fromMs, new.fromMs), math.max(old.toMs, new.toMs)
    for _, sum in ipairs({ 'started', 'finished', 'failed', 'waitedMs' }) do new[sum] = new[sum] + old[sum] end
  end
  new.queue = nil
  redis.call('HSET', ring, slot, cjson.encode(new))
  redis.call('PEXPIRE', ring, request.bucketMs * request.buckets)
end

for _, activity in ipairs(request.activity) do
  count('stat:processed', activity.finished)
  count('stat:failed', activity.failed)
  addActivity(activity)
end

local revoked = {}
for index, text in ipairs(inBatches('HMGET', runningKey, request.keys)) do
  local lease = leaseFrom(text)
  if not lease or lease.token ~= request.tokens[index] then
    revoked[#revoked + 1] = { index - 1, 'lost' }
  elseif hasFlag(lease, 'c') then
    revoked[#revoked + 1] = { index - 1, 'cancelled' }
  end
end
return { revoked, shared('RPOP', key .. '-signals') or '' }
