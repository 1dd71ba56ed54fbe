#!lua flags=allow-oom
--@include ranks
-- Gives how many jobs are ahead of a waiting one, whether counting stopped, and whether a cap holds it back.
local MOST_COUNTED = 10000

if not request.key then
  local q = loadQueue(request.queue)
  local ranked, listed = shared('ZCARD', q.ranks), shared('LLEN', q.list)
  local index = redis.call('LPOS', q.list, ARGV[request.payload], 'RANK', -1, 'MAXLEN', MOST_COUNTED)
  if index then return { ranked + listed - 1 - index, 0, 0 } end
  return listed > MOST_COUNTED and { ranked + MOST_COUNTED, 1, 0 }
end

local record = redis.call('HGET', recordsKey, request.key)
local ranked = record and findRanked(request.key, record)
if not ranked then return false end
local q = ranked.q
if q.cap and isRanking(q) then
  local amongReady = redis.call('ZREVRANK', readyKey(q), ranked.member)
  return { amongReady or redis.call('ZREVRANK', lineKey(q, ranked.tenant), ranked.member) or 0, 0, amongReady and 0 or 1 }
end
return { redis.call('ZREVRANK', q.ranks, ranked.member), 0, 0 }
