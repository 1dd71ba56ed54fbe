--@include record

-- A member whose record was evicted or deleted by hand goes on as junk, so that it is seen in the dead set.
local function recordOf(q, key, record, member)
  if record then return record end
  record = newRecord(string.sub(member, 1, ORDER_BYTES), q.name, '', 'The payload of job ' .. key .. ' is missing.')
  redis.call('HSET', recordsKey, key, record)
  return record
end

-- Pops a sorted set of a queue's. Gives the keys, the records, which stay in their hash, and Redis's own reply.
local function popBest(q, set, count)
  local popped, keys = shared('ZPOPMAX', set, count), {}
  for index = 1, #popped / 2 do keys[index] = string.sub(popped[index * 2 - 1], ORDER_BYTES + 1) end
  local records = inBatches('HMGET', recordsKey, keys)
  for index, key in ipairs(keys) do
    if not records[index] then records[index] = recordOf(q, key, nil, popped[index * 2 - 1]) end
  end
  return keys, records, popped
end
