#!lua flags=allow-oom
--@include lease
-- Flags a running job. Gives 1 if it did not have the flag. Only a cancel comes with no token.
local lease = leaseFrom(redis.call('HGET', runningKey, request.key))
if not lease or (request.token and request.token ~= lease.token) then return 0 end
if request.progress then redis.call('HSET', progressKey, request.key, ARGV[request.progress]) end
addFlag(request.key, lease, request.flag)
return hasFlag(lease, request.flag) and 0 or 1
