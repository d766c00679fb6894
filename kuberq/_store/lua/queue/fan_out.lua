-- uses: queue/add
-- Adding every key of a controller, or every key with some index value.
-- Small sets are added at once. Large ones are left to the scheduler, in steps, so that no script is slow.

local inline_budget = 200

-- `collection` is a watch's hash of objects (scan = HSCAN) or one of its index sets (SSCAN).
local function fan_out(controller, collection, scan, lane, reason, cause)
  local size = redis.call(scan == 'HSCAN' and 'HLEN' or 'SCARD', collection)
  if size == 0 then return end
  if size <= inline_budget then
    inline_budget = inline_budget - size
    for _, key in ipairs(redis.call(scan == 'HSCAN' and 'HKEYS' or 'SMEMBERS', collection)) do
      add(controller, key, lane, reason, cause)
    end
    return
  end
  -- A scan under way goes on and is then repeated, so that frequent requests cannot starve its tail.
  local task = cjson.encode({ controller, collection, scan, lane, reason })
  local cursor = string.match(redis.call('HGET', FAN_OUTS, task) or '0', '^%d+')
  redis.call('HSET', FAN_OUTS, task, cursor == '0' and cursor or cursor .. '+')
  notify(SCHEDULER_CHANNEL)
end

local function own_watches(controller)
  return redis.call('SMEMBERS', controller_key(controller, 'watches'))
end

-- Returns how many objects that is.
local function add_everything(controller, reason, cause)
  local total = 0
  for _, watch in ipairs(own_watches(controller)) do
    total = total + redis.call('HLEN', watch_key(watch, 'objects'))
    fan_out(controller, watch_key(watch, 'objects'), 'HSCAN', 'background', reason, cause)
  end
  return total
end

-- `entry` is "index name:value".
local function add_indexed(controller, entry, lane, reason, cause)
  for _, watch in ipairs(own_watches(controller)) do
    fan_out(controller, watch_key(watch, 'index:' .. entry), 'SSCAN', lane, reason, cause)
  end
end

-- Returns whether work is left.
local function advance_fan_out(budget)
  while budget > 0 do
    local task, progress = unpack(redis.call('HRANDFIELD', FAN_OUTS, 1, 'WITHVALUES'))
    if not task then return false end
    local controller, collection, scan, lane, reason = unpack(cjson.decode(task))
    local cursor, repeated = string.match(progress, '^(%d+)(%+?)')
    local page = redis.call(scan, collection, cursor, 'COUNT', budget)
    local stride = scan == 'HSCAN' and 2 or 1
    for index = 1, #page[2], stride do add(controller, page[2][index], lane, reason) end
    if page[1] ~= '0' then
      redis.call('HSET', FAN_OUTS, task, page[1] .. repeated)
    elseif repeated == '+' then
      redis.call('HSET', FAN_OUTS, task, '0')
    else
      redis.call('HDEL', FAN_OUTS, task)
    end
    budget = budget - math.max(#page[2] / stride, 1)
  end
  return redis.call('EXISTS', FAN_OUTS) == 1
end
