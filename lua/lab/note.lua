-- Writes a field for a guest who is in the class, and nothing for anyone else.
-- Keys: names, a hash, and perhaps a key that must exist.  Arguments: guest, field, value, lifetime.
-- Result: 1 if written, else 0.
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 or (KEYS[3] and redis.call('EXISTS', KEYS[3]) == 0) then
  return 0
end
redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])
redis.call('EXPIRE', KEYS[2], ARGV[4])
return 1
