-- uses: queue/fan_out watch/records watch/own_writes
-- Commit: store a batch of changes, add the keys they wake and move the resume point, all or nothing.
-- `watch` has id, controller, kind, holder, primary, and tombstones (whether a hook wants to hear of deletes).

local MOST_VERSIONS = 200 -- characters of them; past that, the key simply runs again

-- An event during a run may be that run's own write, which only the run's end can tell.
local function defer_to_run(controller, key, version)
  local job = job_key(job_id(controller, key))
  local status, versions = unpack(redis.call('HMGET', job, 'status', 'versions'))
  if status ~= 'started' or #(versions or '') > MOST_VERSIONS then return false end
  redis.call('HSET', job, 'versions', versions and versions .. ' ' .. version or version)
  return true
end

local function leave_tombstone(watch, key, uid, kept)
  local job = job_key(job_id(watch.controller, key))
  local tombstones = cjson.decode(redis.call('HGET', job, 'gone') or '{}')
  tombstones[uid] = kept or ''
  redis.call('HSET', job, 'gone', cjson.encode(tombstones))
end

-- A target is '*' (all keys), '@' and an index entry, or '=' and a key.
local function wake_targets(watch, key, old, new, lane)
  local woken, cause = {}, watch.kind .. ' ' .. key
  for _, record in ipairs({ old or {}, new or {} }) do
    for _, target in ipairs(record.targets or {}) do
      local sigil, name = string.sub(target, 1, 1), string.sub(target, 2)
      if woken[target] then -- by the old record already
      elseif sigil == '*' then add_everything(watch.controller, 'related', cause)
      elseif sigil == '@' then add_indexed(watch.controller, name, lane, 'related', cause)
      else add(watch.controller, name, lane, 'related', cause) end
      woken[target] = true
    end
  end
end

local function is_change(old, new)
  if not old or not new or old.uid ~= new.uid or not same_items(old.targets, new.targets) then return true end
  return (old.digest or old.version) ~= (new.digest or new.version)
end

-- `mode` is 'watch', 'list', or 'distrust' for a list after which recorded versions mean nothing.
local function apply_change(watch, mode, key, encoded, kept)
  local old, new = read_record(watch.id, key), encoded and cjson.decode(encoded)
  if not old and not new then return end
  local is_own = old and catch_up(watch.id, key, new and new.version)
  local departed = old and (not new or old.uid ~= new.uid)
  local last_kept = departed and watch.tombstones and redis.call('HGET', watch_key(watch.id, 'kept'), key)
  replace_record(watch.id, key, old, new, encoded, kept)
  if mode ~= 'distrust' and not is_change(old, new) then return end

  local lane = mode == 'watch' and 'fresh' or 'background'
  if not watch.primary then
    wake_targets(watch, key, old, new, lane)
  elseif departed then
    add(watch.controller, key, lane, new and 'changed' or 'deleted')
    if watch.tombstones then leave_tombstone(watch, key, old.uid, last_kept) end
  elseif mode ~= 'watch' then
    -- A list skips versions, so even one of our own may hide someone else's.
    add(watch.controller, key, lane, 'listed')
  elseif not is_own and not defer_to_run(watch.controller, key, new.version) then
    add(watch.controller, key, lane, 'changed')
  end
end

-- False means that Redis is not where this watcher left it: wiped, rolled back or taken over.
local function is_current(watch, previous_point)
  local holder, point = unpack(redis.call('HMGET', watch_key(watch.id, 'state'), 'holder', 'point'))
  return holder == watch.holder and (point or '') == previous_point
end

-- `state` holds the new point and any other fields to set, or to drop if false. Each change is {key, record, kept fields}.
local function commit(watch, previous_point, state, mode, changes)
  if not is_current(watch, previous_point) then return false end
  if state.distrusted then forget_writes(watch.id) end
  for _, change in ipairs(changes) do apply_change(watch, mode, unpack(change)) end
  for field, value in pairs(state) do
    local key = watch_key(watch.id, 'state')
    if value then redis.call('HSET', key, field, value) else redis.call('HDEL', key, field) end
  end
  if tonumber(state.point) then redis.call('ZREMRANGEBYSCORE', watch_key(watch.id, 'behind'), '-inf', state.point) end
  if state.complete then notify(controller_key(watch.controller, 'wake')) end
  return true
end

-- After a whole list: one step of removing the objects that it did not see. Returns the next cursor.
local function remove_unlisted(watch, previous_point, list, cursor)
  if not is_current(watch, previous_point) then return false end
  local page = redis.call('HSCAN', watch_key(watch.id, 'objects'), cursor, 'COUNT', 100)
  for index = 1, #page[2], 2 do
    if cjson.decode(page[2][index + 1]).list ~= list then apply_change(watch, 'list', page[2][index], false, false) end
  end
  return page[1]
end
