#!lua flags=allow-oom
--@include queue
--@include record
--@include pages
-- A page of a queue in run order: each job's payload and, if it is ranked, its key.
local ranks, list = ranksKey(request.queue), listKey(request.queue)
local ranked = shared('ZCARD', ranks)
local page, bytes = {}, 0
local function hasRoom() return #page < request.limit and bytes < MOST_PAGE_BYTES end
local function add(payload, key)
  page[#page + 1], bytes = { payload, key }, bytes + #payload
end

for _, member in ipairs(redis.call('ZREVRANGE', ranks, request.offset, request.offset + request.limit - 1)) do
  if not hasRoom() then return page end
  local key = string.sub(member, ORDER_BYTES + 1)
  local record = redis.call('HGET', recordsKey, key)
  if record then add(payloadOf(record), key) end
end

local passed = math.max(0, request.offset - ranked)
while hasRoom() do
  local some = shared('LRANGE', list, -passed - math.min(10, request.limit - #page), -passed - 1)
  if not some[1] or passed >= redis.call('LLEN', list) then break end
  for index = #some, 1, -1 do add(some[index]) end
  passed = passed + #some
end
return page
