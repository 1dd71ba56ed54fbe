#!lua flags=allow-oom
--@include lease
-- The live processes, ours and Ruby's: each one's identity, heartbeat and running jobs.
local live = {}
for _, id in ipairs(shared('SMEMBERS', prefix .. 'processes')) do
  local key = prefix .. id
  local heartbeat = redis.pcall('HMGET', key, 'info', 'beat', 'quiet')
  local leaseUntil = tonumber(redis.call('ZSCORE', leasesKey, id))
  if heartbeat[1] and (leaseUntil or math.huge) > nowMs() then
    local work = redis.call('HVALS', key .. ':work')
    live[#live + 1] = { id, heartbeat, work[1] and work or redis.call('HVALS', key .. ':workers') }
  end
end
return live
