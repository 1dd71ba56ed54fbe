-- The first half of an exchange: ends leases, and sends each job to its destination.
local base = require('base')
local records = require('records')
local queues = require('queues')
local leases = require('leases')

-- Gives back what the claim of a job that never started took from each rate and budget.
local function refund(q, t, lease, record)
  local window, cost = require('window'), require('payloads').spendIn(record or '')
  local function giveBack(w, amount)
    if not w then return end
    window.refund(w, tonumber(lease.startedAt), amount)
    queues.wake(q)
  end
  giveBack(window.rateOf(q), 1)
  giveBack(window.budgetOf(q), cost)
  if not t or not q.limits.lined then return end
  local rate, budget = require('tenants').windows(t)
  giveBack(rate, 1)
  giveBack(budget, cost)
  require('lines').review(t)
end

-- The jobs that just go are counted in `ended`, and released together.
local function releaseLimits(q, key, lease, record, move, ended)
  local tenant = q.hasLines and record and select(2, records.headerOf(record)) or ''
  local t = tenant ~= '' and require('tenants').of(q, tenant)
  if t and q.countsTenants and (not q.countingSince or require('census').includes(q, key, lease)) then
    if move then require('lines').release(t, 1) else ended[t] = (ended[t] or 0) + 1 end
  end
  if move and move.unstarted then refund(q, t, lease, record) end
  if q.cap or q.concurrency then queues.wake(q) end
end

-- What keeps a settlement from having any effect, even its hold.
local function obstacleTo(lease, token, move)
  if not lease or lease.token ~= token then return 'lost' end
  if leases.hasFlag(lease, 'c') and not (move and move.cancelled) then return 'cancelled' end
  if move and move.hold and move.hold.tenant and not queues.load(lease.queue).dynamic then return 'plain' end
end

local function refusalOf(lease, token, move)
  local obstacle = obstacleTo(lease, token, move)
  if obstacle or not move then return obstacle end
  if move.to ~= 'gone' and move.to ~= 'dead' and leases.hasFlag(lease, 'f') then return 'cancelled' end
  if move.effects and require('budget').isSpent() then return 'later' end
end

-- These come first, because a queue's first hold counts its running jobs.
local function applyHolds(texts, tokens, moves)
  for place, move in pairs(moves) do
    local lease = move.hold and leases.parse(texts[tonumber(place)])
    if lease and not obstacleTo(lease, tokens[tonumber(place)], move) then require('holds').apply(queues.load(lease.queue), move.hold) end
  end
end

-- For the jobs that just go. `deliver` tells of the others.
local function tellOfEndings(request, finished)
  local fates = {}
  for _, key in ipairs(finished) do fates[key] = 'completed' end
  for place, move in pairs(request.moves or {}) do
    local key = request.keys[tonumber(place)]
    fates[key] = fates[key] and (move.fate or 'completed')
  end
  require('watches').tell(finished, fates)
end

-- Most jobs just go, so those are deleted together, and the loop tests for them before it calls `refusalOf`, `load` or
-- `releaseLimits`, to spare a call for each. `leaves` has the barriers of those that only go and leave one, and `results`
-- the reports of those that only go and give their parent one. Gives the settlements that were refused.
local function settle(request)
  local keys, tokens, moves, leaves, results = request.keys, request.tokens, request.moves, request.leaves, request.results
  local texts, refused, finished, seen = base.inBatches('HMGET', records.RUNNING, keys), {}, {}, {}
  local ended, barriers, journals = {}, leaves and require('barriers'), results and require('journals')
  local budget = (leaves or results) and require('budget')
  if moves then applyHolds(texts, tokens, moves) end
  for index, key in ipairs(keys) do
    local lease, move = leases.parse(texts[index]), moves and moves[tostring(index)]
    local isUsual = lease and lease.token == tokens[index] and lease.flags == '' and not move
    local barrier, result = leaves and leaves[index], results and results[index]
    local why = seen[key] and 'lost' or not isUsual and refusalOf(lease, tokens[index], move)
      or (barrier or result) and budget.isSpent() and 'later'
    if why then
      refused[#refused + 1] = { index = index - 1, why = why }
    else
      seen[key] = true
      local effects = move and move.to == 'gone' and not move.kept and not move.unstarted and move.effects
      if effects then move = nil end
      local q = queues.loaded[lease.queue] or queues.load(lease.queue)
      local record = (move or q.countsTenants) and redis.call('HGET', records.KEY, key)
      q.running = q.running - 1
      if move or q.countsTenants or q.concurrency then releaseLimits(q, key, lease, record, move, ended) end
      if lease.flags ~= '' and leases.hasFlag(lease, 'p') then redis.call('HDEL', leases.PROGRESS, key) end
      -- A count may take a step before this script ends.
      if move or q.countingSince then redis.call('HDEL', records.RUNNING, key) end
      if move then
        redis.call('HDEL', records.KEY, key)
        require('moves').deliver(move, record and records.payloadOf(record) or '', record and records.standingOf(record))
      else
        finished[#finished + 1] = key
        if barrier then barriers.leave(barrier, key) end
        if result then journals.gather(result[1], key, result[2], result[3]) end
        if effects then require('moves').carryOut(effects) end
      end
    end
  end
  for t, count in pairs(ended) do require('lines').release(t, count) end
  base.inBatches('HDEL', records.RUNNING, finished)
  base.inBatches('HDEL', records.KEY, finished)
  base.inBatches('HDEL', records.PLACES, finished)
  if finished[1] and base.isWatched() then tellOfEndings(request, finished) end
  if leaves then barriers.admit(require('moves').pass) end
  if results then journals.reportGathered(require('moves').resume) end
  return refused
end

return { settle = settle }
