--@include base
local MOST_PAGE_BYTES = 2 * 1024 * 1024

-- Up to `count` members of a sorted set from a rank on, each followed by its score. Stops early if they are large.
local function pageOf(range, key, from, count)
  local page, bytes = {}, 0
  while #page < count * 2 and bytes < MOST_PAGE_BYTES do
    local start = from + #page / 2
    local some = shared(range, key, start, start + math.min(10, count - #page / 2) - 1, 'WITHSCORES')
    if not some[1] then break end
    for _, item in ipairs(some) do
      page[#page + 1], bytes = item, bytes + #item
    end
  end
  return page
end
