-- BROKEN ON PURPOSE, for the lesson `immortal-lock`.
-- Takes the lock if it is free, and means to give it a lease.
-- Keys: the lock.  Arguments: owner, lease in ms.
-- Result: 1 if taken, else 0.
local taken = redis.call('SETNX', KEYS[1], ARGV[1])
if taken == true then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
return taken
