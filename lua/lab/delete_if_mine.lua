-- Frees a lock that is a plain string, if it holds this owner's id.
-- Keys: the lock.  Arguments: owner.
-- Result: 1 if freed, else 0.
if redis.call('GET', KEYS[1]) == ARGV[1] then
  return redis.call('DEL', KEYS[1])
end
return 0
