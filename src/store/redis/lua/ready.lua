-- The first release knows no heads. Under `tenantConcurrency` it claims from the ready jobs: as many of each tenant's
-- best as the tenant has room to start. So those are kept too, until a queue uses something that that release doesn't
-- know. The twin of store/sqlite/ready.ts.
local base = require('base')
local records = require('records')

local function keyOf(q) return base.own .. 'ready:' .. q.name end

local function roomOf(t) return t.cap - require('tenants').running(t) end

-- Readies the jobs at these places in a line, counted from 0.
local function admit(q, line, from, to)
  if to < 0 then return end
  local jobs = redis.call('ZREVRANGE', line, math.max(from, 0), to, 'WITHSCORES')
  for index = 1, #jobs, 2 do jobs[index], jobs[index + 1] = jobs[index + 1], jobs[index] end
  base.inBatches('ZADD', keyOf(q), jobs)
end

-- For a job that has joined a line at `place`, or that has no tenant.
local function join(q, score, member, t, line, place)
  local room = t and roomOf(t)
  if t and place >= room then return end
  redis.call('ZADD', keyOf(q), score, member)
  local displaced = t and redis.call('ZREVRANGE', line, room, room)[1]
  if displaced then redis.call('ZREM', keyOf(q), displaced) end
end

-- For a job that has left its line without running.
local function leave(q, member, t, line)
  if redis.call('ZREM', keyOf(q), member) == 1 and t then admit(q, line, roomOf(t) - 1, roomOf(t) - 1) end
end

-- For when `count` of a tenant's running jobs have ended.
local function release(q, t, line, count) admit(q, line, roomOf(t) - count, roomOf(t) - 1) end

-- Gives the best ready job a head, which the first release may have left it without.
local function mendHeads(q)
  local member, score = unpack(redis.call('ZREVRANGE', keyOf(q), 0, 0, 'WITHSCORES'))
  if not member then return end
  local record = redis.call('HGET', base.JOBS, string.sub(member, base.ORDER_BYTES + 1))
  require('heads').add(q, record and select(2, records.headerOf(record)) or '', score, member)
end

return { keyOf = keyOf, join = join, leave = leave, release = release, mendHeads = mendHeads }
