-- The twin of store/sqlite/journals.ts. A journal is a hash of its steps' heads, one of values, and two sorted sets of
-- children by position. A suspended job is kept whole in one hash. It waits for the steps in its set `awaited`, and each
-- leaves that when its last pending child reports.
local base = require('base')
local budget = require('budget')

local IDS, SUSPENDED = base.own .. 'journals', base.own .. 'suspended'
-- As in job/lineage.ts.
local STEP_SPAN = 2 ^ 17

local function keyOf(journal, part) return base.own .. 'journal:' .. journal .. ':' .. part end

-- How many children of a step are 'pending', or 'failed'.
local function count(journal, state, step)
  return redis.call('ZCOUNT', keyOf(journal, state), step * STEP_SPAN, (step + 1) * STEP_SPAN - 1)
end

local function putValue(effect) redis.call('HSET', keyOf(effect.journal, 'values'), effect.key, budget.spend(ARGV[effect.value])) end

local function record(effect)
  if redis.call('HSET', keyOf(effect.journal, 'steps'), effect.step, effect.head) == 1 then redis.call('ZADD', IDS, 0, effect.journal) end
  if effect.key then putValue(effect) end
end

-- `children` has each one's position, and then its id.
local function enlist(effect)
  local failed, children = keyOf(effect.journal, 'failed'), effect.children
  for index = 1, redis.call('EXISTS', failed) * #children, 2 do redis.call('ZREMRANGEBYSCORE', failed, children[index], children[index]) end
  base.inBatches('ZADD', keyOf(effect.journal, 'pending'), children)
end

local function reopen(effect)
  if redis.call('ZREM', keyOf(effect.journal, 'failed'), effect.id) == 0 then return end
  redis.call('ZADD', keyOf(effect.journal, 'pending'), effect.position, effect.id)
end

local function forget(effect) base.inBatches('HDEL', keyOf(effect.journal, 'values'), effect.keys) end

local function erase(effect)
  local journal = effect.journal
  redis.call('UNLINK', keyOf(journal, 'steps'), keyOf(journal, 'values'), keyOf(journal, 'pending'), keyOf(journal, 'failed'),
    keyOf(journal, 'awaited'))
  redis.call('ZREM', IDS, journal)
end

-- Says whether that was the last thing that the parent waited for.
local function report(effect)
  local journal, id = effect.journal, effect.id
  if redis.call('ZREM', keyOf(journal, 'pending'), id) == 0 and redis.call('ZREM', keyOf(journal, 'failed'), id) == 0 then return false end
  if effect.failed then redis.call('ZADD', keyOf(journal, 'failed'), effect.position, id) end
  local step, awaited = math.floor(effect.position / STEP_SPAN), keyOf(journal, 'awaited')
  local isFinal = effect.failed and redis.call('HEXISTS', keyOf(journal, 'values'), effect.key) == 1 and redis.call('SISMEMBER', awaited, step) == 0
  if not isFinal then putValue(effect) end
  return count(journal, 'pending', step) == 0 and redis.call('SREM', awaited, step) == 1 and redis.call('EXISTS', awaited) == 0
end

-- Says whether the job is suspended, which it is not if none of the steps has a pending child.
local function suspend(job, payload, steps, atMs, before)
  local awaited = {}
  for _, step in ipairs(steps) do
    budget.spend()
    if count(job.id, 'pending', step) > 0 then awaited[#awaited + 1] = step end
  end
  redis.call('UNLINK', keyOf(job.id, 'awaited'))
  if not awaited[1] then return false end
  base.inBatches('SADD', keyOf(job.id, 'awaited'), awaited)
  redis.call('HSET', SUSPENDED, job.id, cmsgpack.pack({ job = job, stored = payload, atMs = atMs, before = before }))
  return true
end

-- A suspended job, as `suspend` was given it.
local function read(id)
  local packed = budget.spend(redis.call('HGET', SUSPENDED, id))
  return packed and cmsgpack.unpack(packed)
end

local function remove(id) redis.call('HDEL', SUSPENDED, id) end

return {
  IDS = IDS, SUSPENDED = SUSPENDED, keyOf = keyOf, count = count, record = record, enlist = enlist, reopen = reopen,
  forget = forget, erase = erase, report = report, suspend = suspend, read = read, remove = remove,
}
