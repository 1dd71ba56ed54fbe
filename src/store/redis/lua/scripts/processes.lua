#!lua flags=allow-oom
--@include lease
-- The live processes, ours and Ruby's: each one's identity, heartbeat and running jobs.
local live = {}
for _, id in ipairs(shared('SMEMBERS', prefix .. 'processes')) do
  local key = prefix .. id
  local heartbeat = redis.pcall('HMGET', key, 'info', 'beat', 'quiet')
  local leaseUntil = tonumber(redis.call('ZSCORE', leasesKey, id))
  if heartbeat[1] and (leaseUntil or math.huge) > nowMs() then
    local work = redis.pcall('HVALS', key .. ':work')
    if not work[1] then work = redis.pcall('HVALS', key .. ':workers') end
    live[#live + 1] = { id, heartbeat, work[1] and work or {} }
  end
end
return live
