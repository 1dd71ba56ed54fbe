#!lua flags=allow-oom
--@include base
-- Gives the storage format, and stamps a store that has none.
return redis.call('SET', own .. 'format', request.format, 'NX', 'GET') or tostring(request.format)
