#!lua
--@include turns
-- Stores new jobs. It is the one script without allow-oom: a full Redis refuses work, and still drains.
-- They come in runs: `count` jobs that differ only in id, priority and payload.
-- Gives a row for each job that was not stored: its index, why, and details.
-- A last row of 'later' says that it stopped at that job, having searched for as long as one script may.
local MOST_SEARCHED = 50000

-- One bit for each call makes it safe to send again, even after its jobs have run and gone.
local sentKey = own .. 'sent:' .. request.sender .. ':' .. math.floor(request.call / 8192)
local replyKey = sentKey .. ':' .. request.call % 8192
if redis.call('SETBIT', sentKey, request.call % 8192, 1) == 1 then
  local earlier = redis.call('GET', replyKey)
  return earlier and cmsgpack.unpack(earlier) or {}
end
redis.call('PEXPIRE', sentKey, request.rememberMs)

-- As in exchange.lua, what most calls never use is defined on demand.
local extras
local function rare()
  if extras then return extras end
--@include deliver
--@include tidy
  extras = {
    deliver = deliver, enqueue = enqueue, tidy = tidy, claimOn = claimOn, checkClaim = checkClaim, factsOf = factsOf,
    hasSearchedEnough = function() return searched > MOST_SEARCHED end,
  }
  return extras
end

local function obstacle(run, q)
  if run.needs and (not q.dynamic or (run.needs == 'turns' and q.aging)) then return 'refused' end
  if q and not q.tidied and isRanking(q) then
    -- What Ruby pushed a moment ago arrived first.
    q.tidied = true
    if shared('LLEN', q.list) > 0 then rare().tidy(q) end
  end

  local claim = run.unique and rare().claimOn(run.unique)
  if not claim then return nil end
  local verdict, holder = extras.checkClaim(claim)
  -- Not the payload, because the reply is kept for a minute.
  if verdict == 'held' then return 'duplicate', claim.id, exactly(extras.factsOf(holder).priority or 0) end
  if verdict == 'unknown' and request.overrules ~= claim.digest then return 'unknown', claim.id, claim.digest end
end

local ids, priorities = request.ids, request.priorities
local function payloadIndex(index) return index + 2 end

-- Jobs that stand by priority and arrival alone are written together. Says whether these were such jobs.
local function rankTogether(run, q, first, last)
  if run.atMs or run.unique or run.tenant or not isRanking(q) or q.aging or q.cap or q.tenantJobs > 0 then return false end
  for _, taken in ipairs(redis.call('HMGET', recordsKey, unpack(ids, first, last))) do
    if taken then return false end
  end
  local records, members, size, header = {}, {}, 0, newRecord('', q.name, '', '')
  -- Given numbers, Redis would print each one anew.
  local scoreTexts = {}
  for index = first, last do
    local id, score, payload = ids[index], priorities[index], ARGV[payloadIndex(index)]
    local order = orderOf(joinWithoutTenants(q, score, 'back'), nextArrival(q))
    records[size + 1], records[size + 2] = id, order .. header .. payload
    scoreTexts[score] = scoreTexts[score] or exactly(score)
    members[size + 1], members[size + 2] = scoreTexts[score], order .. id
    size = size + 2
    if #payload > q.largest then q.largest = #payload end
  end
  listQueue(q)
  redis.call('HSET', recordsKey, unpack(records))
  shared('ZADD', q.ranks, unpack(members))
  wake(q)
  return true
end

local function storeOne(job, index)
  job.id, job.priority, job.payload, job.isNew = ids[index], priorities[index], payloadIndex(index), true
  if job.atMs then return rare().deliver({ to = 'scheduled', job = job, atMs = job.atMs }) end
  rare().enqueue(job, ARGV[job.payload], 'back')
end

local unstored, last = {}, 0
for _, run in ipairs(request.runs) do
  local first = last + 1
  last = last + run.count
  if extras and extras.hasSearchedEnough() then
    unstored[#unstored + 1] = { first - 1, 'later', '', '' }
    break
  end
  local q = (run.needs or not run.atMs) and loadQueue(run.queue)
  local why, holderId, detail = obstacle(run, q)
  if why then
    for index = first, last do unstored[#unstored + 1] = { index - 1, why, holderId or '', detail or '' } end
  elseif not rankTogether(run, q, first, last) then
    for index = first, last do storeOne(run, index) end
  end
end
if unstored[1] then redis.call('SET', replyKey, cmsgpack.pack(unstored), 'PX', request.rememberMs) end
saveQueues()
return unstored
