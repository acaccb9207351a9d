#!lua flags=allow-oom
-- Makes the owner's lease on a plain string last at least this long from now.
-- KEYS: the lock
-- ARGV: owner id, lease in ms
-- Returns 1, or 0 if the lock is no longer the owner's.
local lock, owner, lease = KEYS[1], ARGV[1], ARGV[2]

if redis.pcall('GET', lock) ~= owner then
  return 0
end
redis.call('PEXPIRE', lock, lease, 'GT')
return 1
