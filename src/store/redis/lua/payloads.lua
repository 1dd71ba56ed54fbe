-- Reads the few fields that order a payload which arrived through a list. The twin of job/payload.ts.
-- A payload that can't be read is ranked like any other, and the worker that takes it sends it to the dead set.
local function numberField(value)
  if type(value) == 'string' and not string.find(value, '[^%d%s.eE+-]') then value = tonumber(value) end
  if type(value) == 'number' and value > -math.huge and value < math.huge then return value + 0 end
end

local function timeField(value)
  if type(value) == 'number' and value > 0 and value < 1e15 then return math.floor((value < 1e11 and value * 1000 or value) + 0.5) end
end

local function contains(payload, text, from) return string.find(payload, text, from or 1, true) end

local function recordKeyFor(id)
  if #id <= 64 and string.find(id, '^[%w_.:-]+$') then return id end
  return string.sub(redis.sha1hex(id), 1, 24)
end

-- cjson refuses half a surrogate pair, which JavaScript writes for a string that was cut in an emoji.
local function wellFormed(payload)
  local text = string.gsub(payload, '\\\\', '\\u005c')
  text = string.gsub(text, '\\u[dD][89abAB]%x%x\\u[dD][c-fC-F]%x%x', function(pair) return cjson.decode('"' .. pair .. '"') end)
  return (string.gsub(text, '\\u[dD][89a-fA-F]%x%x', '\\ufffd'))
end

local function decoded(payload)
  local ok, fields = pcall(cjson.decode, payload)
  if not ok and contains(payload, '\\u') then ok, fields = pcall(cjson.decode, wellFormed(payload)) end
  return ok and type(fields) == 'table' and fields or {}
end

-- Where the value of a name starts, if the name is in the text once and has no space after it.
local function onlyValueOf(payload, quotedName)
  local first, last = contains(payload, quotedName)
  return first and not contains(payload, quotedName, last) and string.match(payload, '^[{,]"%a+":()', first - 1)
end

-- The text as written, because a double can't hold every 64-bit id.
local function numericTenant(payload)
  local start = not contains(payload, '\\u00') and onlyValueOf(payload, '"tenant"')
  return start and string.match(payload, '^[%d.eE+-]+', start)
    or decoded((string.gsub(payload, '([{,]%s*"tenant"%s*:%s*)([%d.eE+-]+)', '%1"%2"'))).tenant
end

local function tenantField(value, payload)
  if type(value) == 'number' then return ':' .. (numericTenant(payload) or value) end
  if type(value) == 'string' then return ':' .. value end
end

-- The id, if it can be told from the text that it belongs to the outermost object.
local function evidentId(payload)
  local start = onlyValueOf(payload, '"jid"')
  local isOutermost = start and (start == #'{"jid":' + 1 or contains(payload, '}', start) == #payload)
  return isOutermost and string.match(payload, '^"(%w+)"', start)
end

-- A name may be spelt with escapes.
local function mayHaveCost(text) return contains(text, '"cost"') or contains(text, '\\u00') end

-- Decoding costs more than all the rest of a move, so it is skipped when nothing in it could matter.
local function factsOf(payload, needsAge)
  if not (needsAge or contains(payload, '"priority"') or contains(payload, '"tenant"') or mayHaveCost(payload)) then
    local id = evidentId(payload)
    if id then return { id = recordKeyFor(id) } end
  end

  local fields = decoded(payload)
  local id = type(fields.jid) == 'string' and fields.jid ~= '' and recordKeyFor(fields.jid)
  local tenant = tenantField(fields.tenant, payload)
  local weight = tenant and numberField(fields.tenant_weight)
  local cost = fields.fairturn_resumes == nil and numberField(fields.cost)
  return {
    id = id or string.sub(redis.sha1hex(payload), 1, 24),
    priority = numberField(fields.priority),
    tenant = tenant,
    weight = weight and weight >= 0.001 and weight <= 1e6 and weight or nil,
    cost = cost and cost >= 1 and cost <= 1e6 and cost % 1 == 0 and cost or nil,
    since = timeField(fields.enqueued_at),
  }
end

local function resumes(payload) return contains(payload, '"fairturn_resumes"') and decoded(payload).fairturn_resumes ~= nil end

-- What starting a job spends from budgets.
local function spendOf(payload) return resumes(payload) and 0 or mayHaveCost(payload) and factsOf(payload).cost or 1 end

local lastRecord, lastFacts

-- The cost and the tenant's weight in a record, which a claim may ask for twice.
local function shareOf(record)
  if record ~= lastRecord then
    local mayHaveEither = mayHaveCost(record) or contains(record, '"tenant_weight"')
    lastRecord, lastFacts = record, mayHaveEither and factsOf(require('records').payloadOf(record)) or {}
  end
  return lastFacts.cost or 1, lastFacts.weight or 1
end

-- The same as `spendOf`, for a record.
local function spendIn(record)
  return contains(record, '"fairturn_resumes"') and resumes(require('records').payloadOf(record)) and 0 or (shareOf(record))
end

local CLOCK_ERROR_MS = 1000

-- When any worker is sure to drop a job as expired, whatever its clock.
local function droppedAt(payload)
  return (contains(payload, '"fairturn_expires_at"') and timeField(decoded(payload).fairturn_expires_at) or math.huge) + CLOCK_ERROR_MS
end

-- The id of a payload that fairturn wrote, which starts with it.
local function leadingId(payload) return string.match(payload, '^{"jid":"(%x+)",') end

local function idOf(payload) return leadingId(payload) or factsOf(payload).id end

return {
  factsOf = factsOf, spendOf = spendOf, shareOf = shareOf, spendIn = spendIn, droppedAt = droppedAt, leadingId = leadingId, idOf = idOf,
}
