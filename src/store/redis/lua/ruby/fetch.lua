#!lua flags=allow-oom
--@include tidy
-- The Ruby add-on's one move: puts back the jobs in `returned`, then takes one from the first of `queues`
-- that has any. Like Sidekiq it takes no lease. Queues are given by their index from 0, and the reply is one of:
--   'job', refused queues, queue, payload
--   'untidy', refused queues, queue, entries still owed a rank or -1
--   'empty', refused queues, the queues whose lists may be waited on
--   'format', {}, the store's format
local format = redis.call('GET', own .. 'format')
local isReadable = not format or format == tostring(request.format)

-- Ahead of every arrival, as the end of a list is.
local FIRST = { arrival = 0, turn = math.huge }

local function putBack(name, payload)
  local q = isReadable and loadQueue(name)
  if q and isRanking(q) and shared('ZCARD', q.ranks) > 0 then
    rank(q, factsOf(payload, q.aging), payload, 'front', FIRST)
  else
    shared('RPUSH', listKey(name), payload)
  end
end

local refused, openByIndex = {}, {}

-- A limit counts running jobs by their leases, so it can't be kept here.
local function isOpen(index, name)
  if openByIndex[index] == nil then
    local q = loadQueue(name)
    local isLimited = q.concurrency or q.rateMax or (q.dynamic and q.cap)
    if isLimited then refused[#refused + 1] = index - 1 end
    openByIndex[index] = not isLimited and redis.call('SISMEMBER', own .. 'paused', name) == 0
  end
  return openByIndex[index]
end

local function hasJobs(name) return redis.call('EXISTS', listKey(name), ranksKey(name)) > 0 end

local function pop(q)
  if not q.dynamic then return shared('RPOP', q.list) end
  local keys, records = popRanked(q, 1)
  if not keys[1] then return nil end
  redis.call('HDEL', recordsKey, keys[1])
  return payloadOf(records[1])
end

-- A bell wakes one thread, which must wake the next if it leaves work behind.
local function passOn(name)
  if hasJobs(name) then ring(name) else redis.call('DEL', bellKey(name)) end
end

local function listen()
  local open = {}
  for index, name in ipairs(request.queues) do
    redis.call('SET', listeningKey(name), 1, 'PX', BELL_MS)
    if isOpen(index, name) then open[#open + 1] = index - 1 end
  end
  return { 'empty', refused, open }
end

local function take()
  for index, name in ipairs(request.queues) do
    if hasJobs(name) and isOpen(index, name) then
      local q = loadQueue(name)
      local isTidy, owed = tidy(q, request.owed and request.owed[name])
      if not isTidy then return { 'untidy', refused, index - 1, owed or -1 } end
      local payload = pop(q)
      if payload then
        passOn(name)
        if request.rung and request.rung ~= name then passOn(request.rung) end
        return { 'job', refused, index - 1, payload }
      end
    end
  end
  return listen()
end

for index, name in ipairs(request.returned or {}) do putBack(name, ARGV[index + 2]) end
if not isReadable then return { 'format', {}, format } end
local reply = take()
saveQueues()
return reply
