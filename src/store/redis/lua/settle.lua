-- The first half of an exchange: ends leases, and sends each job to its destination.
local base = require('base')
local queues = require('queues')
local leases = require('leases')

-- Most jobs just go, so those are deleted together, and the loop tests for them before it turns to settlements.lua.
-- `leaves` has the barriers of those that only go and leave one, and `results` the reports of those that only go and give
-- their parent one. The last of the `tokens` stands for all the keys after it, and `hasRepeats` says that a key comes twice.
-- `noTenants` says that none of the jobs has a tenant. Gives the settlements that were refused.
local function settle(request)
  local keys, tokens, moves, leaves, results = request.keys, request.tokens, request.moves, request.leaves, request.results
  local texts, refused, finished, seen = base.inBatches('HMGET', base.RUNNING, keys), {}, base.listFor(#keys), request.hasRepeats and {}
  local ended, barriers, journals = {}, leaves and require('barriers'), results and require('journals')
  local quota = (leaves or results) and require('quota')
  if moves then require('settlements').applyHolds(texts, tokens, moves) end
  local lease, token
  for index = 1, #keys do
    local key, move = keys[index], moves and moves[tostring(index)]
    token = tokens[index] or token
    if texts[index] ~= texts[index - 1] then lease = leases.parse(texts[index]) end
    local isUsual = lease and lease.token == token and lease.flags == '' and not move
    local barrier, result = leaves and leaves[index], results and results[index]
    local why = seen and seen[key] and 'lost' or not isUsual and require('settlements').refusalOf(lease, token, move)
      or (barrier or result) and quota.isSpent() and 'later'
    if why then
      refused[#refused + 1] = { index = index - 1, why = why }
    else
      if seen then seen[key] = true end
      local effects = move and move.to == 'gone' and not move.kept and not move.unstarted and move.effects
      if effects then move = nil end
      local q = queues.loaded[lease.queue] or queues.load(lease.queue)
      local mayBeCounted = q.countsTenants and not request.noTenants
      local record = (move or mayBeCounted) and redis.call('HGET', base.JOBS, key)
      q.running = q.running - 1
      if move or mayBeCounted or q.concurrency then require('settlements').releaseLimits(q, key, lease, record, move, ended) end
      if lease.flags ~= '' and leases.hasFlag(lease, 'p') then redis.call('HDEL', leases.PROGRESS, key) end
      -- A count may take a step before this script ends.
      if move or q.countingSince then redis.call('HDEL', base.RUNNING, key) end
      if move then
        redis.call('HDEL', base.JOBS, key)
        local records = require('records')
        require('moves').deliver(move, record and records.payloadOf(record) or '', record and records.standingOf(record))
      else
        finished[#finished + 1] = key
        if barrier then barriers.leave(barrier, key) end
        if result then journals.gather(result[1], key, result[2], result[3]) end
        if effects then require('moves').carryOut(effects) end
      end
    end
  end
  for t, count in pairs(ended) do require('lines').release(t, count) end
  base.inBatches('HDEL', base.RUNNING, finished)
  base.inBatches('HDEL', base.JOBS, finished)
  base.inBatches('HDEL', base.PLACES, finished)
  if finished[1] and base.isWatched() then require('settlements').tellOfEndings(request, finished) end
  if leaves then barriers.admit(require('moves').pass) end
  if results then journals.reportGathered(require('moves').resume) end
  return refused
end

return { settle = settle }
