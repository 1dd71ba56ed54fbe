#!lua flags=allow-oom
--@include queue
--@include lease
--@include best
--@include payload
--@include walk
-- The hot path: settles what finished, then claims for the free slots.
local MOST_CLAIM_BYTES = 16 * 1024 * 1024

-- Redis defines a script's functions anew at each call, which would cost more than a small exchange does.
-- So those that most calls never use are defined on demand.
local extras
local function rare()
  if extras then return extras end
--@include deliver
--@include tidy
--@include rate
  extras = {
    deliver = deliver, tidy = tidy, popRanked = popRanked, rateRoom = rateRoom, recordStarts = recordStarts,
    readyKey = readyKey, occupyCap = occupyCap, releaseCap = releaseCap,
  }
  return extras
end

-- Most jobs just go, so those are deleted together. Gives index and reason for each settlement refused.
local function settle(keys, tokens, moves)
  local texts, refused, finished, seen = inBatches('HMGET', runningKey, keys), {}, {}, {}
  for index, key in ipairs(keys) do
    local lease, move = leaseFrom(texts[index]), moves and moves[tostring(index)]
    if not lease or lease.token ~= tokens[index] or seen[key] then
      refused[#refused + 1] = { index - 1, 'lost' }
    elseif hasFlag(lease, 'c') and not (move and move.cancelled) then
      refused[#refused + 1] = { index - 1, 'cancelled' }
    else
      seen[key] = true
      local q = loadQueue(lease.queue)
      local record = (move or q.cap) and redis.call('HGET', recordsKey, key)
      q.running = q.running - 1
      if q.cap and record then rare().releaseCap(q, (select(2, headerOf(record)))) end
      if q.cap or q.concurrency then wake(q) end
      if hasFlag(lease, 'p') then redis.call('HDEL', progressKey, key) end
      if move then
        redis.call('HDEL', runningKey, key)
        redis.call('HDEL', recordsKey, key)
        rare().deliver(move, record and payloadOf(record) or '', record and standingOf(record))
      else
        finished[#finished + 1] = key
      end
    end
  end
  inBatches('HDEL', runningKey, finished)
  inBatches('HDEL', recordsKey, finished)
  return refused
end

local paused
local function isPaused(name)
  if not paused then
    paused = {}
    for _, member in ipairs(redis.call('SMEMBERS', own .. 'paused')) do paused[member] = true end
  end
  return paused[name]
end

-- How many of the queue's next `count` jobs fit in one claim. The first always does.
local function fitting(q, count)
  local members = q.dynamic and redis.call('ZREVRANGE', q.cap and rare().readyKey(q) or q.ranks, 0, count - 1)
  local bytes = 0
  for index = 1, count do
    bytes = bytes + (members and redis.call('HSTRLEN', recordsKey, string.sub(members[index], ORDER_BYTES + 1))
      or #redis.call('LINDEX', q.list, -index))
    if bytes > MOST_CLAIM_BYTES and index > 1 then return index - 1 end
  end
  return count
end

local function supplyOf(name)
  if isPaused(name) then return { count = 0, ending = 'held' } end
  if not queues[name] and redis.call('EXISTS', listKey(name), ranksKey(name)) == 0 then return { count = 0, ending = 'empty' } end
  local q = loadQueue(name)
  if q.stale or (q.dynamic and shared('LLEN', q.list) or shared('ZCARD', q.ranks)) > 0 then
    local isTidy, owed = rare().tidy(q, request.owed and request.owed[name])
    if not isTidy then return { count = 0, ending = 'unready', owed = owed } end
  end

  local waiting = q.dynamic and shared('ZCARD', q.ranks) or shared('LLEN', q.list)
  local count, retryInMs = waiting, nil
  if q.dynamic and q.cap then count = redis.call('ZCARD', rare().readyKey(q)) end
  if q.concurrency then count = math.max(0, math.min(count, q.concurrency - q.running)) end
  if q.rateMax and count > 0 then
    local room, freeInMs = rare().rateRoom(q)
    if room < count then count, retryInMs = room, freeInMs end
  end
  local wanted = math.min(count, request.plan.slots)
  local most = wanted * q.largest > MOST_CLAIM_BYTES and fitting(q, wanted) or wanted
  if most < wanted then return { count = most, ending = 'unready', waiting = waiting } end
  return { count = count, ending = count < waiting and 'held' or 'empty', retryInMs = retryInMs, waiting = waiting }
end

local function popListed(q, count)
  local keys, records = {}, {}
  for index, payload in ipairs(redis.call('RPOP', q.list, count)) do
    -- Should its queue be marked meanwhile, the job comes back ahead of all that were ranked after it left.
    local job, arrival = factsOf(payload), nextArrival(q)
    records[index] = newRecord(orderOf(0, arrival), q.name, job.tenant or '', payload)
    keys[index] = saveRecord(job.id, arrival, records[index])
  end
  return keys, records
end

local function pop(q, count)
  if not q.dynamic then return popListed(q, count) end
  if q.cap or q.tenantJobs > 0 then return rare().popRanked(q, count) end
  return popBest(q, q.ranks, count)
end

local function take(q, count)
  local keys, records = pop(q, count)
  local text = leaseText({ flags = '', token = request.token, worker = request.worker, startedAt = exactly(nowMs()), queue = q.name })
  local fields = {}
  for index, key in ipairs(keys) do
    fields[index * 2 - 1], fields[index * 2] = key, text
    if q.cap then rare().occupyCap(q, (select(2, headerOf(records[index])))) end
  end
  inBatches('HSET', runningKey, fields)
  q.running = q.running + #keys
  if q.rateMax then rare().recordStarts(q, #keys) end
  return table.concat(keys, '\n'), records
end

-- A long list is mostly of empty queues, and often one command can say so of all that this call hasn't touched.
local function withoutEmpties(names)
  if #names < 4 or #names > 2000 then return names end
  local kept, keys, size = {}, {}, 0
  local listStart, ranksStart = listKey(''), ranksKey('')
  for _, name in ipairs(names) do
    if queues[name] or isPaused(name) then
      kept[#kept + 1] = name
    else
      keys[size + 1], keys[size + 2], size = listStart .. name, ranksStart .. name, size + 2
    end
  end
  return size > 0 and redis.call('EXISTS', unpack(keys)) == 0 and kept or names
end

local function claim(plan)
  for _, tier in ipairs(plan.tiers) do tier.listed, tier.queues = tier.queues, withoutEmpties(tier.queues) end
  local reached, isDry = walk(plan, supplyOf)
  local offers, tookAny = {}, false
  for _, supply in ipairs(reached) do
    if supply.taken > 0 or supply.ending ~= 'empty' then
      local offer = { supply.name, supply.ending, math.ceil(supply.retryInMs or -1), supply.owed or -1 }
      if supply.taken > 0 then
        local q = loadQueue(supply.name)
        offer[5], offer[6] = take(q, supply.taken)
        if supply.taken == supply.waiting then q.largest = 0 end
        tookAny = true
      end
      offers[#offers + 1] = offer
    end
  end
  -- A worker that was taken for dead must be listed again before it holds anything.
  if tookAny then renew(request.worker, request.leaseMs) end
  for _, tier in ipairs(isDry and plan.tiers or {}) do inBatches('SADD', own .. 'sleepers', tier.listed) end
  return offers, isDry
end

local refused = request.keys and settle(request.keys, request.tokens, request.moves) or {}
local offers, isDry = {}, false
-- A claim that was given up for lost may still arrive. The worker would never hear of its jobs.
if request.plan and request.call > tonumber(redis.call('HGET', fencesKey, request.worker) or 0) then
  offers, isDry = claim(request.plan)
end
saveQueues()
return { refused, offers, isDry and 1 or 0 }
