#!lua flags=allow-oom
--@include pages
-- For each set: some of the jobs that are due, with their scores, and the score of the one after them.
local replies = {}
for index, name in ipairs({ 'retry', 'schedule' }) do
  local key = prefix .. name
  local page = pageOf('ZRANGE', key, 0, math.min(request.limit, shared('ZCOUNT', key, '-inf', request.nowMs / 1000)))
  replies[index] = { page, redis.call('ZRANGE', key, #page / 2, #page / 2, 'WITHSCORES')[2] }
end
return replies
