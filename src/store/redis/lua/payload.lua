--@include base
-- Reads the few fields that order a payload which arrived through a list. The twin of job/payload.ts.
-- A payload that can't be read is ranked like any other, and the worker that takes it sends it to the dead set.

local function numberField(value)
  if type(value) == 'string' and not string.find(value, '[^%d%s.eE+-]') then value = tonumber(value) end
  if type(value) == 'number' and value > -math.huge and value < math.huge then return value + 0 end
end

local function tenantField(value, payload)
  if type(value) == 'string' then return ':' .. value end
  if type(value) ~= 'number' then return nil end
  -- The text as written, because a double can't hold every 64-bit id.
  for text in string.gmatch(payload, '"tenant"%s*:%s*([%d.eE+-]+)') do
    if tonumber(text) == value then return ':' .. text end
  end
end

local function recordKeyFor(id)
  if #id <= 64 and string.find(id, '^[%w_.:-]+$') then return id end
  return string.sub(redis.sha1hex(id), 1, 24)
end

local function decoded(payload)
  local ok, fields = pcall(cjson.decode, payload)
  -- cjson refuses half a surrogate pair, which JavaScript writes for a string that was cut in an emoji.
  if not ok then ok, fields = pcall(cjson.decode, (string.gsub(payload, '\\u[dD][89a-fA-F]%x%x', '\\ufffd'))) end
  return ok and type(fields) == 'table' and fields or {}
end

local function contains(payload, text, from) return string.find(payload, text, from or 1, true) end

-- Decoding costs more than all the rest of a move, so it is skipped when nothing in it could matter.
local function factsOf(payload, needsAge)
  if not (needsAge or contains(payload, '"priority"') or contains(payload, '"tenant"')) then
    local _, before = contains(payload, '"jid":"')
    local id = before and not contains(payload, '"jid"', before) and string.match(payload, '^(%w+)"', before + 1)
    if id then return { id = recordKeyFor(id) } end
  end

  local fields = decoded(payload)
  local id = type(fields.jid) == 'string' and fields.jid ~= '' and recordKeyFor(fields.jid)
  local tenant = tenantField(fields.tenant, payload)
  local weight = tenant and numberField(fields.tenant_weight)
  local since = type(fields.enqueued_at) == 'number' and fields.enqueued_at > 0 and fields.enqueued_at < 1e15
    and fields.enqueued_at
  return {
    id = id or string.sub(redis.sha1hex(payload), 1, 24),
    priority = numberField(fields.priority),
    tenant = tenant,
    weight = weight and weight >= 0.001 and weight <= 1e6 and weight or nil,
    since = since and math.floor((since < 1e11 and since * 1000 or since) + 0.5) or nil,
  }
end
