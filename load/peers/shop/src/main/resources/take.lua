-- Takes units for a buyer who has none yet, if there are enough.
-- KEYS: the stock, the set of buyers. ARGV: the buyer, the quantity. Result: a name of `Taken`.
if redis.call('SISMEMBER', KEYS[2], ARGV[1]) == 1 then
  return 'ALREADY_BOUGHT'
end
if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[2]) then
  return 'SOLD_OUT'
end
redis.call('DECRBY', KEYS[1], ARGV[2])
redis.call('SADD', KEYS[2], ARGV[1])
return 'YES'
