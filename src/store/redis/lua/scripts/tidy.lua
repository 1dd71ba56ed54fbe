#!lua flags=allow-oom
--@include tidy
-- Takes a step in tidying one queue, or all that are or have been dynamic. Gives the name of one that is
-- still untidy, and how many entries of its inbox are owed a rank.
local names = { request.queue }
if not request.queue then
  names = shared('LRANGE', prefix .. 'dynamic_queues', 0, -1)
  for _, name in ipairs(redis.call('SMEMBERS', own .. 'queues')) do
    if redis.call('EXISTS', ranksKey(name)) == 1 then names[#names + 1] = name end
  end
end

local untidy = {}
for _, name in ipairs(names) do
  local isTidy, owed = tidy(loadQueue(name), request.owed)
  if not isTidy then
    untidy = { name, owed or -1 }
    break
  end
end
saveQueues()
return untidy
