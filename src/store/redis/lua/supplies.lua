-- For the queues whose jobs a claim (claim.lua) can't just reserve: plain ones, those that are out of order, and those that
-- have lines, a budget or large jobs.
local base = require('base')
local records = require('records')

-- A walk waits for an inbox of up to this many entries to be ranked, whatever the strategy.
local SHORT_INBOX = 2000
-- The least that a head which is passed over counts as, which bounds how many one claim clears away.
local PASSED_HEAD_BYTES = 8192

-- A queue that is not in order gives nothing until it is. The others go on meanwhile, unless it only has what Ruby
-- pushed to rank, and either that is soon done or the strategy puts it strictly before them.
local function whileReranking(q, rotates)
  local isInOrder, owed = require('rerank').step(q, base.request.owed and base.request.owed[q.name])
  if isInOrder then return nil end
  local isAwaited = owed and not q.reranking and (owed <= SHORT_INBOX or not rotates)
  return { count = 0, ending = isAwaited and 'unready' or 'held', retryInMs = not isAwaited and 0 or nil, owed = owed }
end

local function takeListed(q)
  local payload = redis.call('RPOP', q.list)
  -- Should its queue be marked meanwhile, the job comes back ahead of all that were ranked after it left.
  local job, arrival = require('payloads').factsOf(payload), require('arrivals').nextArrival(q)
  local record = records.new(records.orderOf(0, arrival), q.name, job.tenant or '', payload)
  if q.countsTenants and job.tenant then require('tenants').occupy(require('tenants').of(q, job.tenant)) end
  return records.save(job.id, arrival, record), record
end

-- A job that is read and left counts against the claim too, but only if the next claim won't read it again.
local function rest(supply, bytes, untilMs)
  if require('affording').rest(supply.q, bytes, untilMs) then supply.room.bytes = supply.room.bytes - bytes end
end

-- Spends the cost of the next job of a queue with no lines, or gives the time at which it will fit.
local function spendOnNext(supply)
  local q, budget = supply.q, supply.budget
  local window, payload, member, score = require('window'), nil, nil, nil
  if q.dynamic then
    member, score = unpack(base.callOrQuarantine('ZREVRANGE', q.ranks, 0, 0, 'WITHSCORES'))
    local record = redis.call('HGET', base.JOBS, string.sub(member, base.ORDER_BYTES + 1))
    payload = record and records.payloadOf(record) or ''
  else
    payload = redis.call('LINDEX', q.list, -1)
  end
  local cost = require('payloads').spendOf(payload)
  local fitsAt = window.opensAt(budget, cost)
  if fitsAt > 0 then fitsAt = require('affording').affordableAt(payload, fitsAt, window.opensAt, budget) end
  if fitsAt == 0 then return window.spend(budget, cost) end
  if member then require('turns').reach(q, tonumber(score), (records.orderIn(member))) end
  rest(supply, #payload, fitsAt)
  return fitsAt
end

local function takeFromLines(supply, most)
  local q = supply.q
  local outcome, detail, bytes = require('lineup').take(supply.lineup, most)
  if outcome == 'taken' then return nil end
  if outcome == 'passed' then
    supply.room.bytes = supply.room.bytes - math.max(detail, PASSED_HEAD_BYTES)
    return nil
  end
  if outcome == 'none' and require('lines').mend(q) then return 0 end
  local opensAt = math.min(detail or math.huge, q.limits.lined and require('lines').nextOpening(q) or math.huge)
  if bytes then rest(supply, bytes, opensAt) end
  return opensAt
end

-- Adds at most `most` jobs to the supply's. If a limit allows none, gives the time at which to ask again.
local function takeSome(supply, most)
  if supply.lineup then return takeFromLines(supply, most) end
  local q = supply.q
  local fitsAt = supply.budget and spendOnNext(supply)
  if fitsAt then return fitsAt end
  if not q.dynamic then
    supply.keep(takeListed(q))
  else
    local count = supply.budget and 1 or math.max(1, math.min(most, math.floor(supply.room.bytes / math.max(q.largest, 1))))
    local keys, taken = require('best').pop(q, count)
    for index, key in ipairs(keys) do supply.keep(key, taken[index]) end
  end
end

-- `room` has the `bytes` that the reply may still take. `keep` adds a job, and says whether there is room for more.
local function open(supply, room)
  local q, keys, kept, size = supply.q, {}, {}, 0
  supply.room, supply.keys, supply.records = room, keys, kept
  function supply.keep(key, record)
    local bytes = room.bytes - #record
    size = size + 1
    keys[size], kept[size], room.bytes = key, record, bytes
    return bytes > 0
  end
  if q.dynamic and q.hasLines then supply.lineup = require('lineup').open(q, supply.budget, supply.keep) end
end

local function flushLines(supply)
  require('lineup').flush(supply.lineup)
  if supply.taken == supply.waiting and supply.q.keepsReady then require('lines').forget(supply.q) end
end

return { whileReranking = whileReranking, open = open, takeSome = takeSome, flushLines = flushLines }
