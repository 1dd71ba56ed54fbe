#!lua flags=allow-oom
--@include workers
-- Gives a worker's leases, and voids its claims that have yet to arrive.
redis.call('HSET', fencesKey, request.worker, request.call)
renew(request.worker, request.leaseMs)
return heldBy(request.worker)
