-- One claim's way through a queue that has lines: the twin of store/sqlite/lineup.ts. It merges the stored heads with
-- the jobs that follow those it takes, and writes the heads and the ranks back once, in `flush`.
local base = require('base')
local records = require('records')
local cursor = require('cursor')
local turns = require('turns')
local heads = require('heads')

-- These are loaded for the first job that has a tenant.
local tenants, lines

local ORDER_BYTES, orderIn, sub = base.ORDER_BYTES, records.orderIn, string.sub

-- `followers` has the best last. A job is always the next of the cursor that it is `from`. Until `flush`, the jobs that
-- were `taken` are noted by their members, and the `unshared` ones by their heads.
local function reset(lineup)
  lineup.stored, lineup.head = cursor.open(lineup.q, heads.keyOf(lineup.q), 2 * ORDER_BYTES + 1, 0), nil
  lineup.followers, lineup.lines, lineup.taken, lineup.unshared = {}, {}, {}, {}
  return lineup
end

-- `keep` gets the key and the record of each job as soon as it is taken, so that no error loses it, and says whether it has
-- room for another. Each job's cost is spent from the queue's `budget`.
local function open(q, budget, keep) return reset({ q = q, budget = budget, keep = keep }) end

local function comesBefore(a, b)
  if a.score ~= b.score then return a.score > b.score end
  if a.effective ~= b.effective then return a.effective < b.effective end
  return a.arrival < b.arrival
end

local function hasNext(from, wanted) return from.keys[from.n] or cursor.readOn(from, math.max(wanted, from.passed)) end

local function peek(lineup, wanted)
  local stored = lineup.stored
  if not lineup.head and (stored.keys[stored.n] or not stored.isAllRead) and hasNext(stored, wanted) then
    local entry = stored.members[stored.n]
    local member, effective, arrival = sub(entry, ORDER_BYTES + 1), orderIn(entry)
    local turn = sub(entry, 1, ORDER_BYTES) == sub(member, 1, ORDER_BYTES) and effective or orderIn(member)
    lineup.head = {
      from = stored, member = member, score = stored.score or stored.scores[stored.n], turn = turn, effective = effective,
      arrival = arrival,
    }
  end
  local head, follower = lineup.head, lineup.followers[#lineup.followers]
  return follower and (not head or comesBefore(follower, head)) and follower or head
end

local function pass(lineup, job)
  if job == lineup.head then lineup.head = nil else lineup.followers[#lineup.followers] = nil end
  job.from.n, job.from.passed = job.from.n + 1, job.from.passed + 1
end

local function addFollower(followers, job)
  -- Where tenants take turns, it usually comes last.
  local low, high = 1, followers[1] and comesBefore(job, followers[1]) and #followers + 1 or 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if comesBefore(job, followers[middle]) then low = middle + 1 else high = middle end
  end
  table.insert(followers, low, job)
end

-- The tenant's next job follows the one that was taken, if it may. `job` is used again for it.
local function advance(lineup, t, job, wanted)
  local q, line = lineup.q, job.from
  if not line.t then
    line = cursor.open(q, lines.keyOf(q, t.name), ORDER_BYTES + 1, 1)
    line.t, line.isFree, line.first, job.from = t, tenants.isFree(t), job.member, line
    lineup.lines[#lineup.lines + 1] = line
  end
  line.taken = line.passed
  if not line.isFree and not tenants.hasRoom(t) then return end
  -- It reads its share of the claim, if all the tenants in sight take turns.
  if not line.keys[line.n] and not hasNext(line, math.ceil(wanted / math.max(1, #lineup.stored.keys))) then return end
  local opensAt = line.isFree and 0 or tenants.opensAt(t, tenants.leastSpendIn(q))
  if opensAt > 0 then return lines.listOpening(t, opensAt) end
  job.member, job.score = line.members[line.n], line.score or line.scores[line.n]
  job.turn, job.arrival = orderIn(job.member)
  job.effective = turns.effective(q, job.score, t.name, job.turn)
  addFollower(lineup.followers, job)
end

-- Removes members, each of which starts at `start` in its text, and gives how many were there. They usually stand together,
-- which is cheaper. A claim takes fewer than one command can.
local function remove(key, texts, start, isShuffled)
  local high = texts[cursor.MANY] and not isShuffled and redis.call('ZRANK', key, sub(texts[1], start))
  local low = high and redis.call('ZRANK', key, sub(texts[#texts], start))
  if low and high - low == #texts - 1 then return redis.call('ZREMRANGEBYRANK', key, base.exactly(low), base.exactly(high)) end
  local members = start == 1 and texts or {}
  for n = #members + 1, #texts do members[n] = sub(texts[n], start) end
  return redis.call('ZREM', key, unpack(members))
end

local function removeTaken(q, texts, start, isShuffled)
  if not texts[1] then return end
  if q.keepsReady then remove(require('ready').keyOf(q), texts, start, isShuffled) end
  -- If one of them had gone, someone has edited the ranks by hand.
  if remove(q.ranks, texts, start, isShuffled) < #texts then q.isVouched = false end
end

local function flush(lineup)
  local q, key, entries = lineup.q, heads.keyOf(lineup.q), {}
  removeTaken(q, lineup.unshared, ORDER_BYTES + 1, false)
  removeTaken(q, lineup.taken, 1, lineup.isShuffled)
  if lineup.stored.passed > 0 then redis.call('ZREMRANGEBYRANK', key, base.exactly(-lineup.stored.passed), '-1') end
  for index = 1, #lineup.followers do
    local job = lineup.followers[index]
    local order = job.effective == job.turn and sub(job.member, 1, ORDER_BYTES) or records.orderOf(job.effective, job.arrival)
    entries[index * 2 - 1], entries[index * 2] = base.exactly(job.score), order .. job.member
  end
  base.inBatches('ZADD', key, entries)
  for index = 1, #lineup.lines do
    local line = lineup.lines[index]
    -- A head that the first release left behind may not be first in its line. Those are taken one at a time.
    if line.taken == 1 then redis.call('ZREM', line.key, line.first) else redis.call('ZREMRANGEBYRANK', line.key, base.exactly(-line.taken), '-1') end
  end
  if lineup.lastScore then turns.passForgiven(q, lineup.lastScore, heads.firstTurn) end
  reset(lineup)
end

-- False for a job that had left the ranks already, as it may have in a queue that is not vouched for.
local function unrank(lineup, member)
  local q = lineup.q
  if q.isVouched then
    lineup.taken[#lineup.taken + 1] = member
    return true
  end
  if q.keepsReady and redis.call('ZREM', require('ready').keyOf(q), member) == 0 then return false end
  return redis.call('ZREM', q.ranks, member) == 1
end

-- For a job whose record has gone. If it is still ranked, it goes on as junk, and whose line it stood in is not known.
local function junkOf(q, key, member)
  if not redis.call('ZSCORE', q.ranks, member) then return nil end
  q.isVouched = false
  return require('best').recordOf(q, key, nil, member)
end

-- Gives the job's cost, where a budget needs it. If it can't start, also what `take` is to say.
local function admit(lineup, job, t, record)
  local budget = lineup.budget
  local cost = (budget or (t and select(2, tenants.windows(t)))) and require('payloads').spendIn(record) or 1
  local opensAt = t and tenants.opensAt(t, cost) or 0
  if opensAt > 0 then opensAt = require('affording').affordableAt(records.payloadOf(record), opensAt, tenants.opensAt, t) end
  if opensAt > 0 or (t and not tenants.hasRoom(t)) then
    pass(lineup, job)
    lines.listOpening(t, opensAt)
    return cost, 'passed', #record
  end
  local fitsAt = budget and require('window').opensAt(budget, cost) or 0
  if fitsAt > 0 then fitsAt = require('affording').affordableAt(records.payloadOf(record), fitsAt, require('window').opensAt, budget) end
  if fitsAt == 0 then return cost end
  turns.reach(lineup.q, job.score, job.effective)
  return cost, 'unaffordable', fitsAt
end

local function takeOne(lineup, wanted)
  local q, job = lineup.q, peek(lineup, wanted)
  if not job then return 'none' end
  local from = job.from
  local key = from.keys[from.n]
  local record = from.records[from.n] or redis.call('HGET', base.JOBS, key) or junkOf(q, key, job.member)
  if not record then
    pass(lineup, job)
    return 'passed', 0
  end

  local tenant = from.t and from.t.name or select(2, records.headerOf(record))
  if tenant ~= '' and not tenants then tenants, lines = require('tenants'), require('lines') end
  local t, cost, outcome, detail = from.t or tenant ~= '' and tenants.of(q, tenant), nil, nil, nil
  if lineup.budget or (t and not from.isFree) then cost, outcome, detail = admit(lineup, job, t, record) end
  if outcome then return outcome, detail, #record end
  local wasRanked = unrank(lineup, job.member)
  pass(lineup, job)
  if not wasRanked then return 'passed', #record end

  local hasRoom = lineup.keep(key, record)
  lineup.lastScore = job.score
  if job.effective ~= job.turn then lineup.isShuffled = true end
  if lineup.budget then require('window').spend(lineup.budget, cost) end
  turns.start(q, job.score, tenant, job.turn, job.effective, record)
  if t then
    if q.countsTenants then tenants.occupy(t) end
    if cost then tenants.spend(t, cost) end
    advance(lineup, t, job, wanted)
  end
  return 'taken', hasRoom
end

-- Takes the heads at the front for which there is nothing to decide or to count: those with no tenant, at a score at
-- which no tenant waits. Gives how many, and whether there is room for more.
local function takeUnshared(lineup, wanted)
  local q, stored, unshared, keep = lineup.q, lineup.stored, lineup.unshared, lineup.keep
  if not hasNext(stored, wanted) then return 0, true end
  local members, keys, found, first, hasTenant = stored.members, stored.keys, stored.records, stored.n, records.hasTenant
  local size, count, hasRoom, score = #unshared, 0, true, nil
  for n = first, first + wanted - 1 do
    if not hasRoom or not found[n] or hasTenant(found[n], q.name) then break end
    local its = stored.score or stored.scores[n]
    if its ~= score and turns.applyTo(q, its, '') then break end
    score, count = its, count + 1
    unshared[size + count], hasRoom = members[n], keep(keys[n], found[n])
  end
  stored.n, stored.passed = first + count, stored.passed + count
  return count, hasRoom
end

-- Deals with the next jobs, up to the `wanted` that are sure to be asked for. Gives what became of the last:
--   'taken'
--   'passed', and how many bytes were read, if it has gone or its tenant is held back
--   'unaffordable', when it will fit the queue's budget, and its size
--   'none'
local function take(lineup, wanted)
  local q = lineup.q
  if q.keepsReady and not q.isVouched then
    flush(lineup)
    require('ready').mendHeads(q)
    wanted = 1
  end
  if q.isVouched and not (lineup.budget or lineup.head or lineup.followers[1]) then
    local count, hasRoom = takeUnshared(lineup, wanted)
    if count == wanted or not hasRoom then return 'taken' end
    wanted = wanted - count
  end
  for left = wanted, 1, -1 do
    local outcome, detail, bytes = takeOne(lineup, left)
    if outcome ~= 'taken' then return outcome, detail, bytes end
    if not detail then break end
  end
  return 'taken'
end

return { open = open, take = take, flush = flush }
