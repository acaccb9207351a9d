#!lua flags=allow-oom
-- Gives a job's tick to the first who asks. Safe to run twice: the winner wins again.
-- KEYS: the job's record of its latest tick
-- ARGV: claimant id, the tick in ms since 1970
-- Returns 1, or 0 if this tick or a later one is taken.
local job, claimant, tick = KEYS[1], ARGV[1], ARGV[2]

local latest = redis.call('HMGET', job, 'tick', 'claimant')
if latest[1] and tonumber(latest[1]) >= tonumber(tick) and latest[2] ~= claimant then
  return 0
end
redis.call('HSET', job, 'tick', tick, 'claimant', claimant)
return 1
