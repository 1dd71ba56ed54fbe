#!lua flags=allow-oom
--@include ranks
--@include lease
-- Finds jobs by key where there is an index: running, ranked and kept ones.
-- Each is given as state, key, payload, queue, worker, start time, and progress or result.
local function found(key)
  local record = redis.call('HGET', recordsKey, key)
  local lease = record and leaseFrom(redis.call('HGET', runningKey, key))
  if lease then
    local progress = hasFlag(lease, 'p') and redis.call('HGET', progressKey, key)
    return { 'running', key, payloadOf(record), lease.queue, lease.worker, lease.startedAt, progress }
  end
  local ranked = record and findRanked(key, record)
  if ranked then return { 'waiting', key, payloadOf(record), ranked.q.name } end
  local kept = redis.call('HMGET', own .. 'kept:' .. key, 'state', 'payload', 'result')
  return kept[1] and { kept[1], key, kept[2], false, false, false, kept[3] }
end

local entries = {}
for index, key in ipairs(request.keys) do entries[index] = found(key) end
return entries
