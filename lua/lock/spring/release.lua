#!lua flags=allow-oom
-- Frees a plain string if it is still the owner's, and wakes those who wait.
-- KEYS: the lock
-- ARGV: owner id, PUBLISH, channel
-- Returns how many connections were woken, or nil if the lock was not the owner's.
local lock, owner, publish, channel = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

if redis.pcall('GET', lock) ~= owner then
  return nil
end
redis.call('DEL', lock)
-- Spring hears all its locks on one subscription, and tells them apart by the message.
return tonumber(redis.pcall(publish, channel, lock)) or 0
