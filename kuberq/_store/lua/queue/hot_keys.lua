-- uses: layout clock
-- A key that writes run after run, as when two controllers fight, is held back between runs.
-- Runs that write nothing do not end a streak: in a fight over a child, every other run is one of those.

local STREAK_GAP, HOT_STREAK, FIRST_HOLD, LONGEST_HOLD = 0.5, 20, 0.1, 5

local function streak_key(controller, key) return controller_key(controller, 'streak:' .. key) end

-- Returns true at the run that makes the key hot.
local function note_write(controller, key)
  local streak, hold = redis.call('INCR', streak_key(controller, key)), 0
  if streak >= HOT_STREAK then
    hold = math.min(FIRST_HOLD * 2 ^ math.min(streak - HOT_STREAK, 16), LONGEST_HOLD)
    local hot = controller_key(controller, 'hot')
    redis.call('ZREMRANGEBYSCORE', hot, '-inf', NOW - LONGEST_HOLD)
    redis.call('ZADD', hot, NOW + hold, key)
    redis.call('EXPIRE', hot, 2 * LONGEST_HOLD)
  end
  redis.call('PEXPIRE', streak_key(controller, key), math.ceil((2 * hold + STREAK_GAP) * 1000))
  return streak == HOT_STREAK
end

local function held_until(controller, key)
  local hold = tonumber(redis.call('ZSCORE', controller_key(controller, 'hot'), key))
  return hold and hold > NOW and hold
end

local function cool_down(controller, key)
  redis.call('DEL', streak_key(controller, key))
  redis.call('ZREM', controller_key(controller, 'hot'), key)
end
