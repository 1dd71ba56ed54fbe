#!lua flags=allow-oom
--@include record
--@include rate
local states = {}
for index, name in ipairs(request.queues) do
  local q = loadQueue(name)
  local best = shared('ZREVRANGE', q.ranks, 0, 0)[1]
  local record = best and redis.call('HGET', recordsKey, string.sub(best, ORDER_BYTES + 1))
  local room, freeInMs
  if q.rateMax then room, freeInMs = rateRoom(q) end
  states[index] = {
    q.dynamic and 1 or 0,
    redis.call('SISMEMBER', own .. 'paused', name),
    redis.call('ZCARD', q.ranks) + shared('LLEN', q.list),
    q.running,
    room == 0 and math.ceil(freeInMs) or -1,
    record and payloadOf(record) or redis.call('LINDEX', q.list, -1),
    redis.call('HMGET', q.key, 'concurrency', 'tenantConcurrency', 'agingPerMinute', 'rateMax', 'ratePerMs', 'ratePer'),
  }
end
saveQueues()
return states
