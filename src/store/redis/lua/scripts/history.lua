#!lua flags=no-writes
-- Reads one series in a run of buckets.
local request = require('base').request
local history = require('history')
local reply = require('reply')

local found = {}
for fromMs = request.fromMs, request.toMs - 1, request.spanMs do
  local sums = redis.call('HGET', history.keyOf(request.spanMs, fromMs), request.series)
  if sums then found[#found + 1] = { fromMs = fromMs, sums = cjson.decode(sums) } end
end
return reply.of({ found = reply.list(found) })
