#!lua flags=allow-oom
-- Takes the lock if it is free. Safe to run twice: its owner takes it again.
-- KEYS: the lock; for a fenced lock, also its token counter
-- ARGV: owner id, lease in ms
-- Returns {1, token or 0} if taken, else {0, ms until the holder's lease ends, or -1}.
local lock, counter, owner, lease = KEYS[1], KEYS[2], ARGV[1], ARGV[2]

local time_left = redis.call('PTTL', lock)
local free = time_left == -2
-- pcall, because another library's lock may be a plain string.
if not free and redis.pcall('HEXISTS', lock, owner) ~= 1 then
  return {0, time_left}
end

local token = counter and redis.call('INCR', counter) or 0
redis.call('HSET', lock, owner, 1)
-- A late copy of this command must not cut short a lease that was extended since.
if time_left < tonumber(lease) then
  redis.call('PEXPIRE', lock, lease)
end
return {1, token}
