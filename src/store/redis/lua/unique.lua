--@include ranks
--@include lease
-- A unique key maps to its holder's id. For a holder in one of Sidekiq's lists or sets, which have no index,
-- it also has a copy of the payload to look for there.
local uniqueKey = own .. 'unique'

local function claimOn(key)
  local packed = redis.call('HGET', uniqueKey, key)
  if not packed then return nil end
  local id, untilStarted, queue, copy = cmsgpack.unpack(packed)
  return { id = id, untilStarted = untilStarted, queue = queue, copy = copy, digest = redis.sha1hex(packed) }
end

local function holdKey(job, copy, force)
  if not job.unique then return end
  local claim = not force and claimOn(job.unique)
  if claim and claim.id ~= job.id then return end
  redis.call('HSET', uniqueKey, job.unique, cmsgpack.pack(job.id, job.untilStarted == true, job.queue, copy))
end

local function releaseKey(release)
  local claim = claimOn(release.key)
  if claim and claim.id == release.id then redis.call('HDEL', uniqueKey, release.key) end
end

-- How many entries of lists this script has stepped over in search of holders.
local searched = 0

local function isListed(queue, copy)
  local index = shared('LPOS', listKey(queue), copy)
  searched = searched + (index or redis.call('LLEN', listKey(queue)))
  return index
end

-- 'held' and the holder's payload, 'free', or 'unknown' if Ruby may have moved it or run it.
local function checkClaim(claim)
  local record = redis.call('HGET', recordsKey, claim.id)
  local lease = record and leaseFrom(redis.call('HGET', runningKey, claim.id))
  if lease then return (claim.untilStarted or hasFlag(lease, 'c')) and 'free' or 'held', payloadOf(record) end
  if record and findRanked(claim.id, record) then return 'held', payloadOf(record) end
  local copy = claim.copy
  local isThere = copy ~= '' and (shared('ZSCORE', prefix .. 'schedule', copy)
    or shared('ZSCORE', prefix .. 'retry', copy) or isListed(claim.queue, copy))
  return isThere and 'held' or 'unknown', copy
end
