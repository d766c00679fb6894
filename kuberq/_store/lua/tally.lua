-- uses: layout
-- Fleet-wide counters and wake-up calls, gathered during a script and sent once as it ends.

local tallies, channels = {}, {}

local function count(controller, counter, amount)
  local counters = tallies[controller] or {}
  tallies[controller] = counters
  counters[counter] = (counters[counter] or 0) + (amount or 1)
end

local function notify(channel) channels[channel] = true end

local function flush_tallies()
  for controller, counters in pairs(tallies) do
    for counter, amount in pairs(counters) do
      redis.call('HINCRBY', controller_key(controller, 'counts'), counter, amount)
    end
  end
  -- Listeners also poll, so an ACL without channels costs only latency.
  for channel in pairs(channels) do redis.pcall('PUBLISH', channel, '') end
end
