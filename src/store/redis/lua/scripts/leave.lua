#!lua flags=allow-oom
--@include lease
unlistProcess(request.worker)
if request.holdsNothing then forgetWorker(request.worker) else redis.call('ZADD', leasesKey, 0, request.worker) end
