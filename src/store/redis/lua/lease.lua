--@include record
-- A worker has one lease, in a sorted set by when it lapses, and each running job names its worker.
-- So renewing costs the same however many jobs run.
local leasesKey = own .. 'leases'
local fencesKey = own .. 'fences'
local progressKey = own .. 'progress'

-- `flags` holds any of: c (cancelled), a (running alone), p (has progress).
local function leaseText(lease)
  return table.concat({ lease.flags, lease.token, lease.worker, lease.startedAt, lease.queue }, '\n')
end

-- The jobs of one claim have the same text, so it is parsed once.
local parsedLeases = {}
local function leaseFrom(text)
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

local function addFlag(key, lease, flag)
  if not hasFlag(lease, flag) then redis.call('HSET', runningKey, key, flag .. leaseText(lease)) end
end

local function renew(worker, leaseMs) redis.call('ZADD', leasesKey, 'GT', nowMs() + leaseMs, worker) end
