#!lua flags=allow-oom
-- Marks jobs as watched, and drops some marks that have lapsed.
local base = require('base')
local KEY = require('watches').KEY

local request = base.request
local untilMs, members = base.nowMs() + request.forMs, {}

local lapsed = math.min(2 * #request.keys, redis.call('ZCOUNT', KEY, '-inf', base.nowMs()))
if lapsed > 0 then redis.call('ZREMRANGEBYRANK', KEY, 0, lapsed - 1) end
for index, key in ipairs(request.keys) do members[index * 2 - 1], members[index * 2] = untilMs, key end
base.inBatches('ZADD', KEY, members)
redis.call('PEXPIREAT', KEY, untilMs)
