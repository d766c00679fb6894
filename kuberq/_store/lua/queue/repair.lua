-- uses: queue/states
-- Stock RQ tools change jobs and registries in separate steps. Queue again any key that they left in no place.

-- Searching a list is linear. But it is in order of arrival, so a key older than its head is not in it.
local function is_listed(queue, enqueued_at)
  local head = redis.call('LINDEX', list_key(queue), 0)
  if not head then return false end
  local status, origin, head_enqueued_at = unpack(redis.call('HMGET', job_key(head), 'status', 'origin', 'enqueued_at'))
  if status ~= 'queued' or origin ~= queue or not head_enqueued_at or not enqueued_at then return true end
  return head_enqueued_at <= enqueued_at
end

local function is_in_place(controller, id)
  local status, queue, enqueued_at, execution =
    unpack(redis.call('HMGET', job_key(id), 'status', 'origin', 'enqueued_at', 'execution'))
  if execution and redis.call('ZSCORE', controller_key(controller, 'leases'), execution) then return true end
  if status == 'queued' then return is_listed(queue, enqueued_at) end
  if status == 'scheduled' then return redis.call('ZSCORE', scheduled_key(controller), id) end
  if status == 'failed' then return redis.call('ZSCORE', failed_key(controller), id) end
  return false
end

-- One step of a scan over all jobs. Returns the next cursor and the keys that were repaired.
local function repair(cursor, batch)
  local page, repaired = redis.call('SCAN', cursor, 'MATCH', job_key('*'), 'COUNT', batch, 'TYPE', 'hash'), {}
  for _, job in ipairs(page[2]) do
    local id = string.sub(job, #job_key('') + 1)
    local controller, key = string.match(id, '^[^_]*'), redis.call('HGET', job, 'description')
    if key and id == job_id(controller, key) and redis.call('HEXISTS', CONTROLLERS, controller) == 1
      and not is_in_place(controller, id) then
      for _, registry in ipairs({ scheduled_key(controller), failed_key(controller), 'rq:canceled:' .. controller,
        'rq:canceled:' .. queue_of(controller, 'background') }) do
        redis.call('ZREM', registry, id)
      end
      redis.call('HDEL', job, 'execution', 'worker_name', 'again', 'again_reason', 'timer', 'versions')
      redis.call('PERSIST', job)
      enter_queued(controller, id, 'background', 'recovered')
      repaired[#repaired + 1] = { controller, key }
    end
  end
  return { page[1], repaired }
end
