#!lua flags=allow-oom
-- Takes a lock that Spring stores as a plain string, if it is free. Safe to run twice.
-- KEYS: the lock; for a fenced lock, also its token counter
-- ARGV: owner id, lease in ms
-- Returns {1, token or 0} if taken, else {0, ms until the holder's lease ends, or -1}.
local lock, counter, owner, lease = KEYS[1], KEYS[2], ARGV[1], ARGV[2]

if redis.call('SET', lock, owner, 'NX', 'PX', lease) then
  return {1, counter and redis.call('INCR', counter) or 0}
end
-- pcall, because another library's lock may be a hash.
if redis.pcall('GET', lock) ~= owner then
  return {0, redis.call('PTTL', lock)}
end
-- A late copy of this command must not cut short a lease that was extended since.
redis.call('PEXPIRE', lock, lease, 'GT')
return {1, counter and redis.call('INCR', counter) or 0}
