-- uses: queue/states queue/hot_keys queue/refuse watch/cache
-- Get: take waiting keys and lease them, in one step.

local BACKGROUND_EVERY = 5 -- the background lane's share of turns while both lanes have keys

-- Bounds a script's time on a list full of stale entries. It is for each list, so that the others are still served.
local MOST_SKIPS = 250
local skips, stopped_early = {}, false

local function skip(queue)
  skips[queue] = (skips[queue] or 0) + 1
  stopped_early = stopped_early or skips[queue] == MOST_SKIPS
end

-- The next key that really waits in `queue`, with its job's fields.
local function pop(controller, queue)
  while skips[queue] ~= MOST_SKIPS do
    local id = redis.call('LPOP', list_key(queue))
    if not id then
      redis.call('HDEL', controller_key(controller, 'counts'), 'stale:' .. queue)
      if tallies[controller] then tallies[controller]['stale:' .. queue] = nil end
      return
    end
    local job = redis.call('HMGET', job_key(id), 'status', 'origin', 'description',
      'reason', 'since', 'failures', 'setbacks', 'gone', 'ended_at')
    if job[1] ~= 'queued' or job[2] ~= queue then
      count(controller, 'stale:' .. queue, -1)
    elseif job[3] and id == job_id(controller, job[3]) then
      return id, job
    else
      refuse(id, 'Refused: only kuberq adds to the queue ' .. queue .. '. Ask for a sync through ' .. INBOX .. '.')
      count(controller, 'refused')
    end
    skip(queue)
  end
end

local FRESH_FIRST, BACKGROUND_FIRST = { 'fresh', 'background' }, { 'background', 'fresh' }

local function pop_by_turn(want)
  want.turn = want.turn + 1
  for _, lane in ipairs(want.turn % BACKGROUND_EVERY == 0 and BACKGROUND_FIRST or FRESH_FIRST) do
    if not want.empty[lane] then
      local id, job = pop(want.controller, queue_of(want.controller, lane))
      if id then return id, job end
      want.empty[lane] = true
    end
  end
end

local function lease_next(want, worker, token)
  local controller = want.controller
  while true do
    local id, job = pop_by_turn(want)
    if not id then return end
    if want.has_promotions then redis.call('ZREM', promotions_key(controller), id) end
    if job[9] then
      -- RQ's requeue put it here, and left what it had when parked.
      leave_parked(controller, id)
      redis.call('HDEL', job_key(id), 'exc_info')
      redis.call('HSET', job_key(id), 'reason', 'requested')
      job[4], job[5], job[6] = 'requested', false, false
    end
    local key, reason = job[3], job[4] or 'requested'
    local hold = want.has_hot_keys and held_until(controller, key)
    if not hold then
      local execution = id .. ':' .. token
      redis.call('HSET', job_key(id), 'status', 'started', 'started_at', TIMESTAMP, 'since', NOW_TEXT,
        'worker_name', worker, 'execution', execution)
      -- `rq info` fails a started job whose score has passed, so the real deadline is in a set of our own.
      gather('ZADD', started_key(controller), '+inf', execution)
      gather('ZADD', controller_key(controller, 'leases'), want.deadline, execution)
      -- After a failure or a lost lease nobody knows what was written, so the cache is not trusted.
      local trusts_caches = not job[6] and not job[7]
      local kept = trusts_caches and kept_for_sync(want.own_caches, key)
      local waited, failures = NOW - (tonumber(job[5]) or NOW), tonumber(job[6]) or 0
      return { controller, key, execution, reason, waited, failures, job[8], kept, trusts_caches }
    end
    enter_scheduled(controller, id, hold, reason)
    skip(job[2])
  end
end

-- How many keys of this controller may be taken now.
local function allowance(want, slots)
  local controller = want.controller
  if redis.call('SISMEMBER', PAUSED, controller) == 1 or any_still_filling(want.caches) then return 0 end
  if not want.max_concurrent then return slots end
  return want.max_concurrent - redis.call('ZCOUNT', controller_key(controller, 'leases'), '(' .. NOW_TEXT, '+inf')
end

-- Each slot goes to the controller with the fewest syncs running on this worker, so a slow one cannot
-- crowd the others out. `wants` come longest-unserved first, which settles ties.
local function get(wants, slots, worker, token)
  local claims = {}
  if slots == 0 or redis.call('EXISTS', 'rq:suspended') == 1 then return claims end
  for _, want in ipairs(wants) do
    want.allowed, want.empty = allowance(want, slots), {}
    want.deadline = string.format('%.6f', NOW + want.lease)
    want.has_hot_keys = redis.call('EXISTS', controller_key(want.controller, 'hot')) == 1
    want.has_promotions = redis.call('EXISTS', promotions_key(want.controller)) == 1
    want.turn = tonumber(redis.call('HGET', controller_key(want.controller, 'counts'), 'started')) or 0
  end
  while #claims < slots do
    local neediest
    for _, want in ipairs(wants) do
      if want.allowed > 0 and (not neediest or want.running < neediest.running) then neediest = want end
    end
    if not neediest then break end
    local claim = lease_next(neediest, worker, token)
    if claim then
      claims[#claims + 1] = claim
      neediest.allowed, neediest.running = neediest.allowed - 1, neediest.running + 1
      count(neediest.controller, 'started')
    else
      neediest.allowed = 0
    end
  end
  return claims
end
