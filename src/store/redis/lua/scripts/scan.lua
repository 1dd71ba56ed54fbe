#!lua flags=allow-oom
--@include pages
-- One step in the search of a list for a text. Pushes move entries towards the far end, and pops remove them
-- there, so a search that starts at the near end misses nothing. Gives the next index, or -1, and the hits.
local hits, index, bytes = {}, request.from, 0
while index - request.from < 5000 and bytes < MOST_PAGE_BYTES do
  local some = shared('LRANGE', request.list, index, index + 99)
  for _, payload in ipairs(some) do
    if string.find(payload, request.text, 1, true) then hits[#hits + 1] = payload end
    bytes = bytes + #payload
  end
  if #some < 100 then return { -1, hits } end
  index = index + 100
end
return { index, hits }
