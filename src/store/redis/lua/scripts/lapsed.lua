#!lua flags=allow-oom
--@include workers
-- Gives the leases of one worker that has stopped renewing. Forgets those that hold nothing any more.
for _, worker in ipairs(redis.call('ZRANGEBYSCORE', leasesKey, '-inf', nowMs(), 'LIMIT', 0, 10)) do
  if worker ~= request.worker then
    local held = heldBy(worker)
    if held[1] then return held end
    forgetWorker(worker)
    unlistProcess(worker)
  end
end
return {}
