#!lua flags=allow-oom
--@include base
local key = prefix .. request.worker .. '-signals'
shared('LPUSH', key, request.signal)
redis.call('EXPIRE', key, 60)
