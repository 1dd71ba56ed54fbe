#!lua flags=allow-oom
-- Voids a worker's claims that have yet to arrive.
local request = require('base').request
local leases = require('leases')

-- A fence may itself arrive late, after a higher one.
redis.call('HSET', leases.FENCES, request.worker, math.max(request.call, leases.fenceOf(request.worker)))
leases.renew(request.worker, request.leaseMs)
