-- uses: queue/add queue/rate_limiter queue/hot_keys watch/own_writes links
-- Done, with client-go's Forget and AddRateLimited folded in: one outcome decides the key's next state.
--
--   synced    settled, or back after `result.after`; failures are forgotten
--   gone      the object is dealt with; nothing of the key remains
--   waiting   back after `result.after`; failures are neither counted nor forgotten
--   conflict  backs off, uncounted
--   lost      the lease ran out: backs off, uncounted, and so never parks
--   failed    backs off, counted
--   parked    stays until the next add
--   released  never started: back to the head of its lane

-- Updates the failure counts. Returns the delay until the next run, if any, and the reason for that run.
local function judge(controller, job, result, backoff)
  local outcome = result.outcome
  if outcome == 'synced' or outcome == 'gone' then return result.after, 'timer' end
  if outcome == 'waiting' then
    redis.call('HSET', job, 'note', result.note)
    return result.after, 'timer'
  end
  if result.error then redis.call('HSET', job, 'error', result.error, 'exc_info', result.traceback or result.error) end
  local counted = outcome == 'failed' or outcome == 'parked'
  local earlier_tries = redis.call('HINCRBY', job, counted and 'failures' or 'setbacks', 1) - 1
  if outcome == 'parked' then return end
  if outcome == 'conflict' then return exponential_delay(backoff, earlier_tries), 'retry' end
  return retry_delay(controller, backoff, earlier_tries), outcome == 'lost' and 'recovered' or 'retry'
end

-- Drops the tombstones whose hook has run. Returns whether any are left.
local function bury(job, tombstones, buried)
  if not tombstones then return false end
  tombstones = cjson.decode(tombstones)
  for _, uid in ipairs(buried or {}) do tombstones[uid] = nil end
  if next(tombstones) then
    redis.call('HSET', job, 'gone', cjson.encode(tombstones))
    return true
  end
  redis.call('HDEL', job, 'gone')
  return false
end

-- The adds that came during the run are covered by the run that is still to come.
local function release(controller, id, queue, again)
  if again == 'fresh' then queue = controller end
  redis.call('HDEL', job_key(id), unpack(RUN_FIELDS))
  redis.call('HSET', job_key(id), 'status', 'queued', 'origin', queue, 'since', NOW_TEXT)
  push(controller, id, queue, 'LPUSH')
end

-- Returns 'done', 'hot' if this run made the key hot, or 'lost' if the run is no longer the key's.
local function end_run(controller, execution, result, backoff)
  local id = string.match(execution, '^[^:]*')
  local job, outcome = job_key(id), result.outcome
  local current, key, queue, reason, again, again_reason, timer, versions, tombstones = unpack(redis.call('HMGET', job,
    'execution', 'description', 'origin', 'reason', 'again', 'again_reason', 'timer', 'versions', 'gone'))
  leave_started(controller, execution)
  if not key then add_again(controller, id) end
  if current ~= execution then return 'lost' end

  if result.writes then remember_writes(result.writes) end
  if versions and again ~= 'fresh' and any_foreign(versions, result.writes, key) then
    if not again then count(controller, 'adds') end
    again, again_reason = 'fresh', 'changed'
  end
  if outcome == 'released' then
    release(controller, id, queue, again)
    return 'done'
  end

  count(controller, outcome)
  local hot = result.wrote and reason ~= 'timer' and reason ~= 'retry' and note_write(controller, key)
  local unburied = bury(job, tombstones, result.buried)
  if outcome == 'gone' then
    timer = false
    cool_down(controller, key)
    if not unlink_some(controller, key) and not again then again, again_reason = 'fresh', 'deleted' end
  end

  local settled = outcome == 'synced' or outcome == 'gone'
  if settled and not (again or timer or result.after or unburied) then
    redis.call('DEL', job, results_key(id))
    return hot and 'hot' or 'done'
  end

  redis.call('HDEL', job, 'note', unpack(RUN_FIELDS))
  if settled then redis.call('HDEL', job, 'failures', 'setbacks', 'error', 'exc_info') end
  local delay, next_reason = judge(controller, job, result, backoff)
  if delay then count(controller, 'retries') end
  local due = delay and NOW + delay
  if timer and (not due or tonumber(timer) < due) then due, next_reason = tonumber(timer), 'requested' end

  if outcome == 'parked' and (again or due) then redis.call('HDEL', job, 'failures') end
  if again then
    enter_queued(controller, id, again, again_reason)
    if again == 'background' and due then promote_at(controller, id, due) end
  elseif outcome == 'parked' and not due then
    enter_parked(controller, id, result.rq_error)
  elseif due and due > NOW then
    enter_scheduled(controller, id, due, next_reason)
  else
    enter_queued(controller, id, 'fresh', next_reason)
    count(controller, 'adds')
  end
  return hot and 'hot' or 'done'
end

-- Only the lease's holder can finish a key, which also makes a repeated call harmless.
local function done(controller, execution, result, backoff)
  if not holds_lease(controller, execution) then return 'lost' end
  return end_run(controller, execution, result, backoff)
end
