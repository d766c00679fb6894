-- uses: queue/states
-- Add: the key runs soon. It waits at most once, and any number of adds during a run give one more run.
-- `cause` optionally names the object whose change led here.

local function add(controller, key, lane, reason, cause)
  local id = job_id(controller, key)
  local job = job_key(id)
  local status, running, queue, again, old_cause =
    unpack(redis.call('HMGET', job, 'status', 'execution', 'origin', 'again', 'cause'))

  if running then
    if again == 'fresh' or again == lane then return end
    if not again then count(controller, 'adds') end
    redis.call('HSET', job, 'again', lane, 'again_reason', reason)
  elseif status == 'queued' then
    if lane == 'background' or queue == controller then return end
    leave_queued(controller, queue)
    redis.call('HSET', job, 'origin', controller, 'reason', reason, 'enqueued_at', TIMESTAMP)
    push(controller, id, controller)
  else
    if status == 'scheduled' then
      local due = lane == 'background' and redis.call('ZSCORE', scheduled_key(controller), id)
      if due then promote_at(controller, id, due) end
      redis.call('ZREM', scheduled_key(controller), id)
    elseif status == 'failed' then
      leave_parked(controller, id)
    else
      create_job(id, key)
    end
    enter_queued(controller, id, lane, reason)
    count(controller, 'adds')
  end

  if cause then
    redis.call('HSET', job, 'cause', cause)
  elseif old_cause then
    redis.call('HDEL', job, 'cause')
  end
end

-- For an id whose job a stock tool has deleted. Returns the key, unless the id was never ours.
local function add_again(controller, id)
  local key = key_of(controller, id)
  if key == '' or job_id(controller, key) ~= id then return end
  add(controller, key, 'fresh', 'recovered')
  return key
end

local function add_all(controller, keys, lane, reason)
  for _, key in ipairs(keys) do add(controller, key, lane, reason) end
end
