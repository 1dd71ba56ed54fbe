#!lua flags=allow-oom
--@include pages
-- A page of a sorted set, from a cursor: a score, how many of that score came before, and the member's digest.
-- Gives the same count for the page's first member, then the page.
local key, cursor = request.key, request.cursor
local range = request.descending and 'ZREVRANGE' or 'ZRANGE'

local function rankOf(score)
  if request.descending then return shared('ZCOUNT', key, '(' .. score, '+inf') end
  return shared('ZCOUNT', key, '-inf', '(' .. score)
end

-- Members of the same score may have been removed meanwhile, so the digest is looked for further up too.
local function startOf()
  local first = rankOf(cursor.score)
  for rank = first + cursor.ties, math.max(first, first + cursor.ties - 2000), -1 do
    local member = redis.call(range, key, rank, rank)[1]
    if member and string.sub(redis.sha1hex(member), 1, 24) == cursor.digest then return rank end
  end
  return first
end

local start = cursor and startOf() or 0
local page = pageOf(range, key, start, request.limit)
local hasMore = start + #page / 2 < redis.call('ZCARD', key)
return { page[1] and start - rankOf(page[2]) or 0, page, hasMore and 1 or 0 }
