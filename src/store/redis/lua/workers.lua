--@include lease
-- What a worker holds, and what it leaves behind.

-- Calls `visit(key, lease)` for every running job.
local function eachRunning(visit)
  local all = redis.call('HGETALL', runningKey)
  for index = 1, #all, 2 do visit(all[index], leaseFrom(all[index + 1])) end
end

local function heldBy(worker)
  local held = {}
  eachRunning(function(key, lease)
    if lease.worker == worker then
      held[#held + 1] = { key, lease.token, lease.flags, redis.call('HGET', recordsKey, key) or newRecord(orderOf(0, 0), lease.queue, '', '') }
    end
  end)
  return held
end

local function forgetWorker(worker)
  redis.call('ZREM', leasesKey, worker)
  redis.call('HDEL', fencesKey, worker)
end

local function unlistProcess(worker)
  local key = prefix .. worker
  shared('SREM', prefix .. 'processes', worker)
  redis.call('UNLINK', key, key .. ':work', key .. ':workers')
end
