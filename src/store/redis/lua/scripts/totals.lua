#!lua flags=no-writes
-- How many jobs each of Sidekiq's sorted sets holds, and how many are blocked.
local base = require('base')

base.readOnly()

local totals = { blocked = redis.call('HLEN', require('barriers').BLOCKED) + redis.call('HLEN', require('journals').SUSPENDED) }
for state, key in pairs(require('sets')) do totals[state] = base.callOrQuarantine('ZCARD', key) end
return require('reply').of(totals)
