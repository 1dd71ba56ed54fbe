#!lua flags=allow-oom
--@include deliver
-- Moves jobs that are not running, each only if it is still as it was read. Gives 1 for each that moved.
local function lift(entry, stored)
  if entry.state ~= 'waiting' then return shared('ZREM', prefix .. SET_OF[entry.state], stored) == 1 end
  if not entry.key then return shared('LREM', listKey(entry.queue), -1, stored) == 1 end
  local record = redis.call('HGET', recordsKey, entry.key)
  local ranked = record and payloadOf(record) == stored and findRanked(entry.key, record)
  if not ranked then return false end
  unrank(ranked)
  return true, standingOf(record)
end

local applied = {}
for index, move in ipairs(request.moves) do
  local stored = ARGV[move.entry.payload]
  local lifted, before = lift(move.entry, stored)
  if lifted then deliver(move.destination, stored, before) end
  applied[index] = lifted and 1 or 0
end
saveQueues()
return applied
