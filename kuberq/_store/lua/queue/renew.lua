-- uses: queue/states
-- Renew: extend a lease that is still held. One that has run out stays lost.

local function renew(controller, execution, lease)
  local job = job_key(string.match(execution, '^[^:]*'))
  if not holds_lease(controller, execution) or redis.call('HGET', job, 'execution') ~= execution then
    return false
  end
  redis.call('ZADD', controller_key(controller, 'leases'), NOW + lease, execution)
  return true
end
