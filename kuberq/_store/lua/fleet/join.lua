-- uses: queue/fan_out
-- Which code runs each controller. A member is "fingerprint:worker", and stays while its worker repeats this.
-- Once a single fingerprint is left, and any other has run since the last resync, every key runs again.

local function announce(controller, policy)
  redis.call('HSETNX', CONTROLLERS, controller, policy)
  redis.call('SADD', 'rq:queues', list_key(controller), list_key(queue_of(controller, 'background')), list_key(INBOX))
end

local function set_follows(controller, follows, command)
  for _, follow in ipairs(follows) do
    redis.call(command, controller_key(follow[1], 'followers'), cjson.encode({ controller, follow[2], follow[3] }))
  end
end

local function adopt_policy(controller, policy)
  set_follows(controller, cjson.decode(redis.call('HGET', CONTROLLERS, controller)).follows, 'SREM')
  redis.call('HSET', CONTROLLERS, controller, policy)
end

-- Returns whether this call started a resync.
local function join_one(controller, member, policy, ttl)
  local workers, settled_key = controller_key(controller, 'workers'), controller_key(controller, 'fingerprint')
  local fingerprint = string.match(member, '^[^:]*')
  announce(controller, policy)
  redis.call('ZREMRANGEBYSCORE', workers, '-inf', NOW_TEXT)
  redis.call('ZADD', workers, NOW + ttl, member)

  local settled, alone = redis.call('GET', settled_key), true
  for _, other in ipairs(redis.call('ZRANGE', workers, 0, -1)) do
    if string.match(other, '^[^:]*') ~= fingerprint then alone = false end
  end
  if not alone then
    redis.call('SET', settled_key, 'mixed')
  elseif settled ~= fingerprint then
    redis.call('SET', settled_key, fingerprint)
    adopt_policy(controller, policy)
    if settled then add_everything(controller, 'resync') end
  end
  set_follows(controller, cjson.decode(policy).follows, 'SADD')
  return alone and settled and settled ~= fingerprint
end

local function join(members, ttl)
  local resynced = {}
  for _, member in ipairs(members) do
    if join_one(member[1], member[2], member[3], ttl) then resynced[#resynced + 1] = member[1] end
  end
  return resynced
end
