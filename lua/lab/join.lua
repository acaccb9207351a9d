-- Adds a guest to the class, or renames one who is in it.
-- Keys: names.  Arguments: guest, name, the most learners, lifetime in seconds.
-- Result: 1, or 0 if the class is full.
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 and redis.call('HLEN', KEYS[1]) >= tonumber(ARGV[3]) then
  return 0
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('EXPIRE', KEYS[1], ARGV[4])
return 1
