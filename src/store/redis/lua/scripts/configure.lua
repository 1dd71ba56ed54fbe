#!lua flags=allow-oom
--@include caps
--@include workers
--@include rate
-- Changes a queue's mark, settings or pause. `set` holds fields as text, and '' removes one.
local name, set = request.queue, request.set or {}
local key, marks = own .. 'queue:' .. name, prefix .. 'dynamic_queues'

if request.dynamic == false then shared('LREM', marks, 0, name) end
if request.dynamic and not shared('LPOS', marks, name) then
  redis.call('RPUSH', marks, name)
  shared('SADD', prefix .. 'queues', name)
end
if request.paused ~= nil then redis.call(request.paused and 'SADD' or 'SREM', own .. 'paused', name) end

local changed = {}
for field, value in pairs(set) do
  changed[field] = (redis.call('HGET', key, field) or '') ~= value
  if value == '' then redis.call('HDEL', key, field) else redis.call('HSET', key, field, value) end
end
if changed.agingPerMinute then redis.call('HSET', key, 'agingEpoch', nowMs()) end
if changed.agingPerMinute or changed.tenantConcurrency then redis.call('HSET', key, 'stale', 1) end

local q = loadQueue(name)
if changed.tenantConcurrency then
  -- Tenants' running jobs are counted only under a cap, so a new cap starts from those that run now.
  redis.call('UNLINK', busyKey(q))
  eachRunning(function(job, lease)
    local record = q.cap and lease.queue == name and redis.call('HGET', recordsKey, job)
    if record then occupyCap(q, (select(2, headerOf(record)))) end
  end)
end
if not q.rateMax then redis.call('UNLINK', startsKey(q)) end
if q.rateMax then redis.call('PEXPIRE', startsKey(q), math.ceil(q.ratePerMs) + 1000) end
q.configured = true
wake(q)
saveQueues()
