#!lua flags=allow-oom
-- Frees the lock for the holder that was seen, so that a second run spares its successor.
-- KEYS: the lock
-- ARGV: that holder's id, PUBLISH or SPUBLISH, channel, message
-- Returns 1, or 0 if that holder had already gone.
local lock, holder, publish, channel, message = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]

if redis.pcall('HEXISTS', lock, holder) ~= 1 and redis.pcall('GET', lock) ~= holder then
  return 0
end
redis.call('DEL', lock)
redis.pcall(publish, channel, message)
return 1
