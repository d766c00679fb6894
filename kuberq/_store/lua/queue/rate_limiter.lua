-- uses: layout bucket
-- When a key that failed may run again: the later of its own backoff and its turn in the fleet's bucket.
-- `backoff` has base, cap, rate and burst.

-- Up to a tenth is added, so that keys that failed together drift apart.
local function exponential_delay(backoff, earlier_tries)
  local delay = backoff.base * 2 ^ math.min(earlier_tries, 64)
  return math.min(delay * (1 + math.random() / 10), backoff.cap)
end

local function retry_delay(controller, backoff, earlier_tries)
  local turn = reserve(controller_key(controller, 'bucket'), backoff.rate, backoff.burst)
  return math.max(exponential_delay(backoff, earlier_tries), turn)
end
