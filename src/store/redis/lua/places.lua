-- Sidekiq's lists and sets have no index, so each live job that fairturn has placed has a note of where. Ruby and the
-- first release move jobs and leave the note as it is, so it is only where to look first: see locator.lua.
--
-- A job's note lasts until fairturn sees it end. So one that we enqueued, and that has no note, has ended, which saves
-- searching for it. Two more keys make that safe to conclude:
--   origins  The first digits of the counters in the ids that we have stored. Any other id may never have had a note.
--   strays   A bit for each id whose note was dropped because its job was not there. It may be alive in Ruby's hands.
-- Both are kept by the first five digits of the id's time, which change every three days, and both expire in a month.
local base = require('base')

local KEY = require('records').PLACES
-- The note of a job that has a record.
local RECORDED = 'r'
-- The note of a job that is suspended: see journals.lua.
local SUSPENDED = 'u'
local KINDS = { scheduled = 's', retrying = 't', dead = 'd' }
local STATES = { s = 'scheduled', t = 'retrying', d = 'dead' }
local MOST_ORIGINS = 50000

local function note(id, text) redis.call('HSET', KEY, id, text) end
local function forget(id) redis.call('HDEL', KEY, id) end

local function inSet(state, score) return KINDS[state] .. struct.pack('>d', score) end

-- In a list, `number` falls towards the end that workers pop.
local function inList(queue, number, atMs) return 'w' .. struct.pack('>dd', number, atMs) .. queue end

-- For a blocked job: see barriers.lua.
local function behind(id) return 'b' .. id end

local function parse(text)
  if not text then return nil end
  local kind = string.sub(text, 1, 1)
  if STATES[kind] then return { state = STATES[kind], score = struct.unpack('>d', text, 2) } end
  if kind == 'b' then return { state = 'blocked', behind = string.sub(text, 2) } end
  if kind == SUSPENDED then return { state = 'blocked', isSuspended = true } end
  if kind ~= 'w' then return {} end
  local number, atMs, rest = struct.unpack('>dd', text, 2)
  return { state = 'waiting', number = number, atMs = atMs, queue = string.sub(text, rest) }
end

local function of(id) return parse(redis.call('HGET', KEY, id)) end

local function originsKey(id) return base.own .. 'origins:' .. string.sub(id, 1, 5) end
local function straysKey(id) return base.own .. 'strays:' .. string.sub(id, 1, 5) end
local function originOf(id) return string.sub(id, 13, 18) end
local function bitOf(id) return tonumber(string.sub(id, 19), 16) % 2 ^ 21 end
local function expire(key, id) redis.call('PEXPIREAT', key, (tonumber(string.sub(id, 1, 5), 16) + 10) * 2 ^ 28) end

-- For the id of a new job, which job/id.ts made.
local function addOrigin(id)
  if redis.call('SADD', originsKey(id), originOf(id)) == 0 then return end
  if redis.call('SCARD', originsKey(id)) > MOST_ORIGINS then redis.call('SREM', originsKey(id), originOf(id)) end
  expire(originsKey(id), id)
end

local function isOurs(id)
  return #id == 24 and not string.find(id, '%X') and redis.call('SISMEMBER', originsKey(id), originOf(id)) == 1
end

-- For a note whose job has left without our seeing where to.
local function drop(id)
  forget(id)
  if not isOurs(id) then return end
  redis.call('SETBIT', straysKey(id), bitOf(id), 1)
  expire(straysKey(id), id)
end

-- For a job with no note.
local function hasEnded(id) return isOurs(id) and redis.call('GETBIT', straysKey(id), bitOf(id)) == 0 end

return {
  KEY = KEY, RECORDED = RECORDED, SUSPENDED = SUSPENDED, behind = behind, note = note, forget = forget, inSet = inSet,
  inList = inList, parse = parse, of = of, addOrigin = addOrigin, drop = drop, hasEnded = hasEnded,
}
