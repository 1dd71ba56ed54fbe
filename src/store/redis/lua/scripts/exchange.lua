#!lua flags=allow-oom
-- The hot path: settles what finished, then claims for the free slots.
local request = require('base').request
local leases = require('leases')
local reply = require('reply')

local refused = request.keys and require('settle').settle(request)
local hasClaimed, offers, isDry = true, nil, false
-- A claim that was given up for lost may still arrive. The worker would never hear of its jobs.
if request.plan and request.call > leases.fenceOf(request.worker) then
  hasClaimed, offers, isDry = pcall(require('claim').claim, request.plan)
end
-- What was settled must be counted, even if the claim failed.
require('queues').save()
if not hasClaimed then error(offers, 0) end
return reply.of({ refused = refused and reply.list(refused), offers = offers and reply.list(offers), isDry = isDry })
