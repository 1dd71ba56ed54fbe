#!lua flags=allow-oom
--@include workers
unlistProcess(request.worker)
-- A Redis that went back to an older state may hold jobs for the worker that it doesn't know of.
if request.holdsNothing and not heldBy(request.worker)[1] then forgetWorker(request.worker) else redis.call('ZADD', leasesKey, 0, request.worker) end
