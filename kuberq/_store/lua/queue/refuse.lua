-- uses: layout clock
-- A job that is not ours is never run or decoded. It shows among the inbox's failed jobs for a day.

local function refuse(id, why)
  local day = 86400
  redis.call('HSET', job_key(id), 'status', 'failed', 'origin', INBOX, 'ended_at', TIMESTAMP,
    'error', why, 'exc_info', why)
  redis.call('EXPIRE', job_key(id), day)
  redis.call('ZREMRANGEBYSCORE', failed_key(INBOX), '-inf', NOW)
  redis.call('ZADD', failed_key(INBOX), NOW + day, id)
  redis.call('EXPIRE', failed_key(INBOX), day)
end
