-- Tells watchers of the changes to marked jobs (store/watching.ts). Callers ask `base.isWatched` first, so that a store
-- with no marks never loads this.
local base = require('base')

local KEY = base.own .. 'watched'

local function fateKey(id) return base.own .. 'fate:' .. id end

-- `fates` has, by id, those of the jobs that have gone.
local function tell(ids, fates)
  local marked = {}
  for index, untilMs in ipairs(base.inBatches('ZMSCORE', KEY, ids)) do
    local id = ids[index]
    if untilMs then marked[#marked + 1] = id end
    if untilMs and fates and fates[id] then redis.call('SET', fateKey(id), fates[id], 'PXAT', untilMs) end
  end
  if marked[1] then redis.pcall('PUBLISH', base.own .. 'changed', table.concat(marked, ' ')) end
end

return { KEY = KEY, fateKey = fateKey, tell = tell }
