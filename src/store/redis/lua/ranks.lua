--@include turns
--@include caps
--@include best
-- A dynamic queue's sorted set: putting a job in, taking one out, and taking the best to run.

-- `job` has id, priority, tenant, weight and since. `before` is the standing of a job that was here already.
local function rank(q, job, payload, place, before)
  local arrival = place ~= 'back' and before and before.arrival or nextArrival(q)
  local score, tenant, turn = job.priority or 0, job.tenant or '', 0
  if q.aging then
    score = score - (q.aging * ((job.since or nowMs()) - q.agingEpoch)) / 60000
  else
    -- A re-scored job that takes its tenant's next turn arrives anew, so that turns still rise with arrival.
    if place == 'same' and before and takesTurns(q, score, tenant) then arrival = nextArrival(q) end
    turn = joinTurns(q, score, tenant, job.weight or 1, place, before)
  end
  local order = orderOf(turn, arrival)
  local member = order .. saveRecord(job.id, arrival, newRecord(order, q.name, tenant, payload))
  shared('ZADD', q.ranks, score, member)
  if q.cap then joinCap(q, tenant, score, member) end
  if #payload > q.largest then q.largest = #payload end
  wake(q)
end

-- A ranked job by its key, or nothing if it is not waiting in a sorted set.
local function findRanked(key, record)
  local name, tenant = headerOf(record)
  local member = string.sub(record, 1, ORDER_BYTES) .. key
  local score = tonumber(shared('ZSCORE', ranksKey(name), member))
  return score and { q = loadQueue(name), key = key, tenant = tenant, member = member, score = score }
end

local function unrank(ranked)
  local q = ranked.q
  redis.call('ZREM', q.ranks, ranked.member)
  redis.call('HDEL', recordsKey, ranked.key)
  q.lastTurns = {}
  if q.tenantJobs > 0 then leaveTurns(q, ranked.score, ranked.tenant, standingOf(ranked.member).turn, false) end
  if q.cap or q.stale then leaveCap(q, ranked.tenant, ranked.member) end
end

-- Takes the best jobs out of the ranks, and out of their tenants' turns and caps. Gives their keys and records.
local function popRanked(q, count)
  local keys, records, popped = popBest(q, q.cap and readyKey(q) or q.ranks, count)
  local members = {}
  q.lastTurns = {}
  for index, record in ipairs(records) do
    local member, _, tenant = popped[index * 2 - 1], headerOf(record)
    if q.tenantJobs > 0 then leaveTurns(q, tonumber(popped[index * 2]), tenant, standingOf(member).turn, true) end
    if q.cap then members[index] = member end
    if q.cap and tenant ~= '' then redis.call('ZREM', lineKey(q, tenant), member) end
  end
  inBatches('ZREM', q.ranks, members)
  return keys, records
end
