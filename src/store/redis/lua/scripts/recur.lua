#!lua flags=allow-oom
--@include deliver
-- Replaces a schedule's record if it is still as it was read, and enqueues the tick in the same step.
local key = own .. 'schedules'
if redis.call('HGET', key, request.key) ~= (request.before or false) then return 0 end
if request.job then enqueue(request.job, ARGV[request.job.payload], 'back') end
if request.after then redis.call('HSET', key, request.key, request.after) else redis.call('HDEL', key, request.key) end
saveQueues()
return 1
