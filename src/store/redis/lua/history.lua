-- A bucket of history (store/history.ts) is a hash that expires, with each series' sums as a JSON array.
local base = require('base')

local function keyOf(spanMs, fromMs) return base.own .. 'history:' .. spanMs .. ':' .. base.exactly(fromMs) end

-- Each of a bucket's tallies is its series, its room and its sums.
local function add(bucket)
  local key = keyOf(bucket.spanMs, bucket.fromMs)
  local size = redis.call('HLEN', key)
  for _, tally in ipairs(bucket.tallies) do
    local series, room, sums = unpack(tally)
    local earlier = redis.call('HGET', key, series)
    for index, sum in ipairs(earlier and cjson.decode(earlier) or {}) do sums[index] = sums[index] + sum end
    if earlier or size < room then size = size + redis.call('HSET', key, series, cjson.encode(sums)) end
  end
  redis.call('PEXPIRE', key, bucket.forMs)
end

return { keyOf = keyOf, add = add }
