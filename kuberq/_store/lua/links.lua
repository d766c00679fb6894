-- uses: queue/fan_out
-- Links: a many-to-many relation from a controller's keys to names of its choice, stored both ways.
-- A key's links are written only under its lease, so each pair has one writer.

local function targets_key(controller, key) return controller_key(controller, 'targets:' .. key) end
local function sources_key(controller, target) return controller_key(controller, 'sources:' .. target) end

-- `command` is SADD or SREM.
local function change_links(controller, key, targets, command)
  local followers = redis.call('SMEMBERS', controller_key(controller, 'followers'))
  for _, target in ipairs(targets) do
    redis.call(command, sources_key(controller, target), key)
    if redis.call(command, targets_key(controller, key), target) == 1 then
      for _, follower in ipairs(followers) do
        local name, side, index = unpack(cjson.decode(follower))
        local woken, cause = side == 'source' and key or target, controller .. ' link ' .. key .. ' to ' .. target
        if index then
          add_indexed(name, index .. ':' .. woken, 'fresh', 'related', cause)
        else
          add(name, woken, 'fresh', 'related', cause)
        end
      end
    end
  end
end

local function link(controller, key, execution, added, removed)
  if not holds_lease(controller, execution) then return false end
  change_links(controller, key, added, 'SADD')
  change_links(controller, key, removed, 'SREM')
  return true
end

-- Returns whether the key is now without links.
local function unlink_some(controller, key)
  local batch = 200
  local targets = redis.call('SRANDMEMBER', targets_key(controller, key), batch)
  if #targets > 0 then change_links(controller, key, targets, 'SREM') end
  return #targets < batch
end
