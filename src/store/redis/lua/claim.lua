-- The second half of an exchange: walks the plan, and leases what it takes. The twin of store/sqlite/claim.ts.
local base = require('base')
local records = require('records')
local queues = require('queues')
local leases = require('leases')
local reply = require('reply')

local request, callOrQuarantine = base.request, base.callOrQuarantine

-- A walk waits for an inbox of up to this many entries to be ranked, whatever the strategy.
local SHORT_INBOX = 2000
-- The least that a head which is passed over counts as, which bounds how many one claim clears away.
local PASSED_HEAD_BYTES = 8192

local bytesLeft = request.mostBytes

-- Scripts don't roll back, and the jobs that have been taken get their leases only after the walk. So once there are
-- any, an error only ends the walk. A claim that meets it with nothing in hand reports it.
local function attempt(step, ...)
  local isDone, result = pcall(step, ...)
  if not isDone and bytesLeft == request.mostBytes then error(result, 0) end
  return isDone, result
end

local function msUntil(atMs) return atMs < math.huge and math.max(0, atMs - base.nowMs()) or nil end

local function takeListed(q)
  local payload = redis.call('RPOP', q.list)
  -- Should its queue be marked meanwhile, the job comes back ahead of all that were ranked after it left.
  local job, arrival = require('payloads').factsOf(payload), queues.nextArrival(q)
  local record = records.new(records.orderOf(0, arrival), q.name, job.tenant or '', payload)
  if q.countsTenants and job.tenant then require('tenants').occupy(require('tenants').of(q, job.tenant)) end
  return records.save(job.id, arrival, record), record
end

-- Says whether the reply has room for more.
local function add(supply, key, record)
  local size = #supply.keys + 1
  supply.keys[size], supply.records[size], bytesLeft = key, record, bytesLeft - #record
  return bytesLeft > 0
end

local function popRanks(q, count) return (q.tenantJobs > 0 and require('ranks') or require('best')).pop(q, count) end

-- A job that is read and left counts against the claim too, but only if the next claim won't read it again.
local function rest(q, bytes, untilMs)
  if require('affording').rest(q, bytes, untilMs) then bytesLeft = bytesLeft - bytes end
end

-- Spends the cost of the next job of a queue with no lines, or gives the time at which it will fit.
local function spendOnNext(q, budget)
  local window, payload, member, score = require('window'), nil, nil, nil
  if q.dynamic then
    member, score = unpack(callOrQuarantine('ZREVRANGE', q.ranks, 0, 0, 'WITHSCORES'))
    local record = redis.call('HGET', records.KEY, string.sub(member, records.ORDER_BYTES + 1))
    payload = record and records.payloadOf(record) or ''
  else
    payload = redis.call('LINDEX', q.list, -1)
  end
  local cost = require('payloads').spendOf(payload)
  local fitsAt = window.opensAt(budget, cost)
  if fitsAt > 0 then fitsAt = require('affording').affordableAt(payload, fitsAt, window.opensAt, budget) end
  if fitsAt == 0 then return window.spend(budget, cost) end
  if member then require('turns').reach(q, tonumber(score), (records.orderIn(member))) end
  rest(q, #payload, fitsAt)
  return fitsAt
end

local function takeFromLines(supply, most)
  local q = supply.q
  local outcome, detail, bytes = require('lineup').take(supply.lineup, most)
  if outcome == 'taken' then return nil end
  if outcome == 'passed' then
    bytesLeft = bytesLeft - math.max(detail, PASSED_HEAD_BYTES)
    return nil
  end
  if outcome == 'none' and require('lines').mend(q) then return 0 end
  local opensAt = math.min(detail or math.huge, q.limits.lined and require('lines').nextOpening(q) or math.huge)
  if bytes then rest(q, bytes, opensAt) end
  return opensAt
end

-- Adds at most `most` jobs to the supply's. If a limit allows none, gives the time at which to ask again.
local function takeSome(supply, most)
  if supply.lineup then return takeFromLines(supply, most) end
  local q = supply.q
  local fitsAt = supply.budget and spendOnNext(q, supply.budget)
  if fitsAt then return fitsAt end
  if not q.dynamic then
    add(supply, takeListed(q))
  else
    local count = supply.budget and 1 or math.max(1, math.min(most, math.floor(bytesLeft / math.max(q.largest, 1))))
    local keys, taken = popRanks(q, count)
    for index, key in ipairs(keys) do add(supply, key, taken[index]) end
  end
end

local function pull(supply, wanted)
  local goal = supply.taken + wanted
  while #supply.keys < goal do
    local mayGoOn, opensAt = bytesLeft > 0, nil
    if mayGoOn then mayGoOn, opensAt = attempt(takeSome, supply, goal - #supply.keys) end
    if opensAt or not mayGoOn then
      supply.ending, supply.retryInMs = mayGoOn and 'held' or 'unready', mayGoOn and msUntil(opensAt) or nil
      break
    end
  end
  return #supply.keys - supply.taken
end

-- In place of `pull`, for ranks whose jobs are all small and free to start. They are popped together after the walk.
local function reserve(supply, wanted)
  local bytes = supply.q.largest + 1
  local count = math.max(0, math.min(wanted, math.ceil(bytesLeft / bytes)))
  bytesLeft = bytesLeft - count * bytes
  if count < wanted then supply.ending = 'unready' end
  return count
end

-- A queue that is not in order gives nothing until it is. The others go on meanwhile, unless it only has what Ruby
-- pushed to rank, and either that is soon done or the strategy puts it strictly before them.
local function whileReranking(q, rotates)
  local isInOrder, owed = require('rerank').step(q, request.owed and request.owed[q.name])
  if isInOrder then return nil end
  local isAwaited = owed and not q.reranking and (owed <= SHORT_INBOX or not rotates)
  return { count = 0, ending = isAwaited and 'unready' or 'held', retryInMs = not isAwaited and 0 or nil, owed = owed }
end

local function supplyOf(name, rotates)
  if queues.isPaused(name) then return { count = 0, ending = 'held' } end
  if not queues.loaded[name] and redis.call('EXISTS', queues.listKey(name), queues.ranksKey(name)) == 0 then
    return { count = 0, ending = 'empty' }
  end
  local q = queues.load(name)
  local nothingYet = not queues.isInOrder(q) and whileReranking(q, rotates)
  if nothingYet then return nothingYet end

  local waiting = q.dynamic and callOrQuarantine('ZCARD', q.ranks) or callOrQuarantine('LLEN', q.list)
  if waiting == 0 then return { count = 0, ending = 'empty' } end
  if q.stoppedUntil > 0 and q.stoppedUntil > base.nowMs() then
    return { count = 0, ending = 'held', retryInMs = msUntil(q.stoppedUntil) }
  end
  local hasLines = q.dynamic and q.hasLines
  -- Any of the tenants whose time has come may have the best job.
  if hasLines and q.limits.lined and not require('lines').reopen(q) then return { count = 0, ending = 'held', retryInMs = 0 } end

  local count = waiting
  if q.concurrency then count = math.max(0, math.min(count, q.concurrency - q.running)) end
  local restUntil = q.limits.restUntil and count > 0 and require('affording').restsUntil(q)
  if restUntil then return { count = 0, ending = 'held', retryInMs = msUntil(restUntil) } end
  local rate = q.rateMax and count > 0 and require('window').rateOf(q)
  if rate then count = math.max(0, math.min(count, rate.max - rate.used)) end
  local budget = q.limits.budgetMax and count > 0 and require('window').budgetOf(q)
  local mayReserve = q.dynamic and not hasLines and not budget and q.largest * request.plan.slots <= request.mostBytes
  local supply = {
    count = count, ending = count < waiting and 'held' or 'empty', pull = mayReserve and reserve or pull, q = q,
    waiting = waiting, keys = {}, records = {}, rate = rate, budget = budget,
  }
  if hasLines then supply.lineup = require('lineup').open(q, budget, function(key, record) return add(supply, key, record) end) end
  return supply
end

local function lease(supply)
  local q, fields = supply.q, {}
  local startedAt = base.exactly(base.nowMs())
  local text = leases.textOf({ flags = '', token = request.token, worker = request.worker, startedAt = startedAt, queue = q.name })
  for index, key in ipairs(supply.keys) do fields[index * 2 - 1], fields[index * 2] = key, text end
  base.inBatches('HSET', records.RUNNING, fields)
  if base.isWatched() then require('watches').tell(supply.keys) end
  q.running = q.running + supply.taken
  if supply.rate then require('window').spend(supply.rate, supply.taken) end
  if supply.taken == supply.waiting then q.largest = 0 end
end

local function flushLines(supply)
  require('lineup').flush(supply.lineup)
  if supply.taken == supply.waiting and supply.q.keepsReady then require('lines').forget(supply.q) end
end

local function retryInMsOf(supply)
  local opensAt = supply.rate and supply.taken < supply.waiting and require('window').opensAt(supply.rate, 1) or 0
  return opensAt > 0 and msUntil(opensAt) or supply.retryInMs
end

-- A long list is mostly of empty queues, and often one command can say so of all that this call hasn't touched.
local function withoutEmpties(names)
  if #names < 4 or #names > 2000 then return names end
  local kept, keys, size = {}, {}, 0
  local listStart, ranksStart = queues.listKey(''), queues.ranksKey('')
  for _, name in ipairs(names) do
    if queues.loaded[name] or queues.isPaused(name) then
      kept[#kept + 1] = name
    else
      keys[size + 1], keys[size + 2], size = listStart .. name, ranksStart .. name, size + 2
    end
  end
  return size > 0 and redis.call('EXISTS', unpack(keys)) == 0 and kept or names
end

-- Gives the offers, and whether every queue was empty or held.
local function claim(plan)
  for _, tier in ipairs(plan.tiers) do tier.listed, tier.queues = tier.queues, withoutEmpties(tier.queues) end
  local reached, isDry = require('walk').walk(plan, function(name, rotates)
    local isRead, supply = attempt(supplyOf, name, rotates)
    return isRead and supply or { count = 0, ending = 'unready' }
  end)
  -- A worker that was taken for dead must be listed again before it holds anything.
  if bytesLeft < request.mostBytes then leases.renew(request.worker, request.leaseMs) end
  -- Jobs that have left their queues are leased first, since popping the reserved ones may fail.
  for _, supply in ipairs(reached) do
    if supply.taken > 0 and supply.pull == pull then lease(supply) end
    if supply.lineup then flushLines(supply) end
  end
  local offers = {}
  for _, supply in ipairs(reached) do
    if supply.taken > 0 or supply.ending ~= 'empty' then
      if supply.taken > 0 and supply.pull == reserve then
        supply.keys, supply.records = popRanks(supply.q, supply.taken)
        lease(supply)
      end
      local offer = { queue = supply.name, ending = supply.ending, retryInMs = retryInMsOf(supply), owed = supply.owed }
      if supply.taken > 0 then offer.keys, offer.firstRecord = supply.keys, reply.blobs(supply.records) end
      offers[#offers + 1] = offer
    end
  end
  for _, tier in ipairs(isDry and plan.tiers or {}) do base.inBatches('SADD', base.own .. 'sleepers', tier.listed) end
  return offers, isDry
end

return { claim = claim }
