#!lua
--@include deliver
--@include tidy
-- Stores new jobs. It is the one script without allow-oom: a full Redis refuses work, and still drains.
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

local function obstacle(job)
  local q = (job.needs or not job.atMs) and loadQueue(job.queue)
  if job.needs and (not q.dynamic or (job.needs == 'turns' and q.aging)) then return 'refused' end
  if q and not q.tidied and isRanking(q) then
    -- What Ruby pushed a moment ago arrived first.
    q.tidied = true
    tidy(q)
  end

  local claim = job.unique and claimOn(job.unique)
  if not claim then return nil end
  local verdict, holder = checkClaim(claim)
  -- Not the payload, because the reply is kept for a minute.
  if verdict == 'held' then return 'duplicate', claim.id, exactly(factsOf(holder).priority or 0) end
  if verdict == 'unknown' and job.overrules ~= claim.digest then return 'unknown', claim.id, claim.digest end
end

local unstored = {}
for index, job in ipairs(request.jobs) do
  if searched > MOST_SEARCHED then
    unstored[#unstored + 1] = { index - 1, 'later', '', '' }
    break
  end
  local why, holderId, detail = obstacle(job)
  if why then
    unstored[#unstored + 1] = { index - 1, why, holderId or '', detail or '' }
  else
    job.isNew = true
    if job.atMs then deliver({ to = 'scheduled', job = job, atMs = job.atMs }) else enqueue(job, ARGV[job.payload], 'back') end
  end
end
if unstored[1] then redis.call('SET', replyKey, cmsgpack.pack(unstored), 'PX', request.rememberMs) end
saveQueues()
return unstored
