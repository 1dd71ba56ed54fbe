-- Reads ahead in a sorted set whose members end in the key of a job, from its best member on. `passed` members have been
-- dealt with, and the next is the `n`th of the latest batch.
local base = require('base')

-- Records are read along with the members while they are sure to come to less than this.
local READ_BYTES = 256 * 1024
-- From this many members on, it pays to spend two commands on learning that they need not be dealt with one by one.
local MANY = 16
local NONE = {}

local sub = string.sub

-- `keyStart` is where the key starts in a member.
local function open(q, key, keyStart, passed)
  return {
    q = q, key = key, keyStart = keyStart, passed = passed, n = 1, isAllRead = false,
    members = NONE, keys = NONE, records = NONE, scores = NONE, score = false,
  }
end

-- Gives the members, and either the score that they share or a list of their scores.
local function batchOf(key, from, count)
  local first, last = base.exactly(from), base.exactly(from + count - 1)
  local members = count >= MANY and redis.call('ZREVRANGE', key, first, last) or NONE
  local ends = members[1] and redis.call('ZMSCORE', key, members[1], members[#members])
  if ends and ends[1] == ends[2] then return members, tonumber(ends[1]), NONE end
  local read = redis.call('ZREVRANGE', key, first, last, 'WITHSCORES')
  if not read[3] then return { read[1] }, read[2] and tonumber(read[2]), NONE end
  local scores = {}
  members = {}
  for n = 1, #read / 2 do members[n], scores[n] = read[n * 2 - 1], tonumber(read[n * 2]) end
  return members, false, scores
end

-- For when the batch is used up. Says whether there is a next member.
local function readOn(cursor, count)
  if cursor.isAllRead then return false end
  local members, score, scores = batchOf(cursor.key, cursor.passed, count)
  local keys, keyStart = members[MANY] and base.listFor(#members) or {}, cursor.keyStart
  for n = 1, #members do keys[n] = sub(members[n], keyStart) end
  cursor.members, cursor.keys, cursor.score, cursor.scores = members, keys, score, scores
  cursor.n, cursor.isAllRead = 1, #keys < count
  cursor.records = keys[2] and cursor.q.largest * #keys <= READ_BYTES and base.inBatches('HMGET', base.JOBS, keys) or NONE
  return keys[1] ~= nil
end

return { MANY = MANY, open = open, readOn = readOn }
