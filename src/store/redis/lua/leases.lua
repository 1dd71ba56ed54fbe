-- A worker has one lease, in a sorted set by when it lapses, and each running job names its worker in `base.RUNNING`.
-- So renewing costs the same however many jobs run.
local base = require('base')

local KEY = base.own .. 'leases'
local FENCES = base.own .. 'fences'
local PROGRESS = base.own .. 'progress'

-- `flags` holds any of: c (cancelled), f (on its final run), a (running alone), p (has progress).
local function textOf(flags, token, worker, startedAt, queue)
  return flags .. '\n' .. token .. '\n' .. worker .. '\n' .. startedAt .. '\n' .. queue
end

-- The jobs of one claim have the same text, so it is parsed once.
local parsedLeases = {}
local function parse(text)
  if not text then return nil end
  local lease = parsedLeases[text]
  if not lease then
    local flags, token, worker, startedAt, queue = string.match(text, '^(%a*)\n([^\n]*)\n([^\n]*)\n(%d+)\n(.*)$')
    lease = { flags = flags, token = token, worker = worker, startedAt = startedAt, queue = queue }
    parsedLeases[text] = lease
  end
  return lease
end

local function hasFlag(lease, flag) return lease.flags ~= '' and string.find(lease.flags, flag, 1, true) ~= nil end

-- Says whether the flag is new.
local function addFlag(key, lease, flag)
  if hasFlag(lease, flag) then return false end
  redis.call('HSET', base.RUNNING, key, textOf(flag .. lease.flags, lease.token, lease.worker, lease.startedAt, lease.queue))
  return true
end

local function renew(worker, leaseMs) redis.call('ZADD', KEY, 'GT', base.nowMs() + leaseMs, worker) end

-- The last of a worker's calls that may no longer claim.
local function fenceOf(worker) return tonumber(redis.call('HGET', FENCES, worker) or 0) end

return {
  KEY = KEY, FENCES = FENCES, PROGRESS = PROGRESS, textOf = textOf, parse = parse, hasFlag = hasFlag,
  addFlag = addFlag, renew = renew, fenceOf = fenceOf,
}
