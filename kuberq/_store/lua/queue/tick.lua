-- uses: queue/add queue/done queue/fan_out
-- The scheduler's step: queue the keys that are due, recover those of dead workers, and advance fan-outs.
-- Any number of schedulers can run it at once.

local TICK_BUDGET = 250 -- keys a step, which keeps it to a few milliseconds

local function fire_timers(controller, limit, lateness)
  local due = redis.call('ZRANGE', scheduled_key(controller), '-inf', NOW_TEXT, 'BYSCORE', 'LIMIT', 0, limit, 'WITHSCORES')
  for index = 1, #due, 2 do
    local id = due[index]
    local status, reason = unpack(redis.call('HMGET', job_key(id), 'status', 'reason'))
    if status == 'scheduled' then
      enter_queued(controller, id, 'fresh', reason or 'timer')
      count(controller, 'adds')
    elseif not status then
      add_again(controller, id)
    end
    lateness[#lateness + 1] = NOW - due[index + 1]
  end
  if #due > 0 then redis.call('ZREMRANGEBYRANK', scheduled_key(controller), 0, #due / 2 - 1) end
end

local function promote_overdue(controller, limit)
  local due = redis.call('ZRANGE', promotions_key(controller), '-inf', NOW_TEXT, 'BYSCORE', 'LIMIT', 0, limit)
  for _, id in ipairs(due) do
    local status, key = unpack(redis.call('HMGET', job_key(id), 'status', 'description'))
    if status == 'queued' then add(controller, key, 'fresh', 'timer') end
    redis.call('ZREM', promotions_key(controller), id)
  end
end

local function recover_leases(controller, backoff, limit, recovered)
  local expired = redis.call('ZRANGE', controller_key(controller, 'leases'), '-inf', NOW_TEXT, 'BYSCORE', 'LIMIT', 0, limit)
  for _, execution in ipairs(expired) do
    local id = string.match(execution, '^[^:]*')
    local worker = redis.call('HGET', job_key(id), 'worker_name') or 'unknown'
    local result = { outcome = 'lost', error = 'the lease ran out on worker ' .. worker }
    end_run(controller, execution, result, backoff)
    recovered[#recovered + 1] = { controller, key_of(controller, id), worker }
  end
  flush_gathered()
end

local function first_score(key)
  return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) or math.huge
end

-- `idle` in the reply is how long there is nothing to do, at most `longest`.
local function tick(longest)
  local reply, next_due = { lateness = {}, recovered = {} }, NOW + longest
  local controllers = redis.call('HGETALL', CONTROLLERS)
  local share = math.max(math.floor(TICK_BUDGET / math.max(#controllers / 2, 1)), 10)
  for index = 1, #controllers, 2 do
    local controller, lateness = controllers[index], {}
    fire_timers(controller, share, lateness)
    promote_overdue(controller, share)
    if #lateness > 0 then reply.lateness[controller] = lateness end
    local leases = controller_key(controller, 'leases')
    if first_score(leases) <= NOW then
      recover_leases(controller, cjson.decode(controllers[index + 1]).backoff, math.ceil(share / 4), reply.recovered)
    end
    for _, times in ipairs({ scheduled_key(controller), promotions_key(controller), leases }) do
      next_due = math.min(next_due, first_score(times))
    end
  end
  if advance_fan_out(TICK_BUDGET) then next_due = NOW end
  reply.idle = math.max(next_due - NOW, 0)
  reply.inbox = redis.call('LLEN', list_key(INBOX))
  return reply
end
