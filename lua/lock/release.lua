#!lua flags=allow-oom
-- Frees the lock if it is still the owner's, and wakes those who wait.
-- KEYS: the lock
-- ARGV: owner id, PUBLISH or SPUBLISH, channel
-- Returns how many connections were woken, or nil if the lock was not the owner's.
local lock, owner, publish, channel = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

-- The owner is the only field, so the key goes with it.
if redis.pcall('HDEL', lock, owner) ~= 1 then
  return nil
end
-- Redisson reads 00 as its own message, 0, while we can tell the two apart.
-- pcall, because a user without rights to the channel has still released.
return tonumber(redis.pcall(publish, channel, '00')) or 0
