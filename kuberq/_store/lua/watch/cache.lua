-- uses: queue/states
-- Reading kept fields. Nothing is read from a watch that a list has yet to fill.

local function is_complete(watch)
  return redis.call('HEXISTS', watch_key(watch, 'state'), 'complete') == 1
end

local function any_still_filling(watches)
  for _, watch in ipairs(watches) do
    if redis.call('EXISTS', watch_key(watch, 'state')) == 1 and not is_complete(watch) then return true end
  end
  return false
end

-- Looked up once a script, which has stored any writes by the time it reads a cache.
local caches_seen = {}

local function cache_of(watch)
  caches_seen[watch] = caches_seen[watch] or {
    complete = is_complete(watch),
    lags = redis.call('EXISTS', watch_key(watch, 'behind'), watch_key(watch, 'outdated')) > 0,
    kept = watch_key(watch, 'kept'),
  }
  return caches_seen[watch]
end

local function lags_on(watch, key)
  return redis.call('ZSCORE', watch_key(watch, 'behind'), key)
    or redis.call('HEXISTS', watch_key(watch, 'outdated'), key) == 1
end

-- The object's JSON, '' if there is no such object, or false if only a live read can tell.
local function kept_fields(watch, key)
  local cache = cache_of(watch)
  if not cache.complete or (cache.lags and lags_on(watch, key)) then return false end
  return redis.call('HGET', cache.kept, key) or ''
end

-- `caches` maps a namespace to its watch; '' stands for all namespaces, and '/' for cluster scope.
local function kept_for_sync(caches, key)
  local watch = caches[''] or caches[string.match(key, '^(.*)/') or '/']
  return watch and kept_fields(watch, key) or false
end

local function cache_get(watch, key)
  return { complete = is_complete(watch), kept = kept_fields(watch, key) }
end

-- One page of a watch's objects, or of those with an index entry. The lease proves that Redis was not
-- wiped or rolled back since the sync began, so the pages add up to a whole. While writes up to the
-- version `awaited` are on their way, the reply is the last of those instead.
local function cache_page(controller, execution, watch, entry, cursor, awaited)
  if not holds_lease(controller, execution) then return { lost = true } end
  if not is_complete(watch) then return { complete = false } end
  local pending = awaited
    and redis.call('ZRANGE', watch_key(watch, 'behind'), awaited, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 1, 'WITHSCORES')[2]
  if pending then return { complete = true, pending = pending } end
  local kept, batch = watch_key(watch, 'kept'), 500
  if not entry then
    local page, objects = redis.call('HSCAN', kept, cursor, 'COUNT', batch), {}
    for index = 2, #page[2], 2 do objects[#objects + 1] = page[2][index] end
    return { complete = true, cursor = page[1], objects = objects }
  end
  local page = redis.call('SSCAN', watch_key(watch, 'index:' .. entry), cursor, 'COUNT', batch)
  return { complete = true, cursor = page[1], objects = #page[2] > 0 and redis.call('HMGET', kept, unpack(page[2])) or {} }
end
