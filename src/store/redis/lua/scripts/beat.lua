#!lua flags=allow-oom
-- Renews a worker's lease, and writes the heartbeat and the counters that Sidekiq's tools read.
local base = require('base')
local leases = require('leases')
local reply = require('reply')

local request, callOrQuarantine = base.request, base.callOrQuarantine

local DAILY_STAT_TTL = 5 * 365 * 86400
local key = base.prefix .. request.worker

leases.renew(request.worker, request.leaseMs)
callOrQuarantine('SADD', base.prefix .. 'processes', request.worker)
redis.call('HSET', key, unpack(request.process))
redis.call('EXPIRE', key, require('work').PROCESS_TTL)

local function count(stat, amount)
  if amount == 0 then return end
  local daily = base.prefix .. stat .. ':' .. request.date
  -- A counter that someone has overwritten is not worth a lease.
  redis.pcall('INCRBY', base.prefix .. stat, amount)
  redis.pcall('INCRBY', daily, amount)
  redis.call('EXPIRE', daily, DAILY_STAT_TTL)
end

-- A queue's activity is a ring of buckets.
local function addActivity(new)
  local activityKey, bucket = base.own .. 'activity:' .. new.queue, math.floor(new.toMs / request.bucketMs)
  local slot = bucket % request.buckets
  local old = cjson.decode(redis.call('HGET', activityKey, slot) or '{}')
  if old.toMs and math.floor(old.toMs / request.bucketMs) == bucket then
    new.fromMs, new.toMs = math.min(old.fromMs, new.fromMs), math.max(old.toMs, new.toMs)
    for _, sum in ipairs({ 'started', 'finished', 'failed', 'waitedMs' }) do new[sum] = new[sum] + old[sum] end
  end
  new.queue = nil
  redis.call('HSET', activityKey, slot, cjson.encode(new))
  redis.call('PEXPIRE', activityKey, request.bucketMs * request.buckets)
end

for _, activity in ipairs(request.activity) do
  count('stat:processed', activity.finished)
  count('stat:failed', activity.failed)
  addActivity(activity)
end

-- A bucket that can't be read is not worth a lease either.
for _, bucket in ipairs(request.history) do pcall(require('history').add, bucket) end

local shown = require('work').show(key)
shown.nowMs, shown.signal = base.nowMs(), callOrQuarantine('RPOP', key .. '-signals') or nil
return reply.of(shown)
