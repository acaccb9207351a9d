#!lua flags=allow-oom
-- Writes the plain string again, because WAIT covers only its own connection's writes.
-- KEYS: the lock
-- ARGV: owner id
-- Returns 1, or 0 if the lock is no longer the owner's.
local lock, owner = KEYS[1], ARGV[1]

if redis.pcall('GET', lock) ~= owner then
  return 0
end
redis.call('SET', lock, owner, 'KEEPTTL')
return 1
