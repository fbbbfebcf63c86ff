-- KEYS: the semaphore of acquire.lua. ARGV: the holder. Returns 1 if it held a slot.
-- luacheck: read globals redis KEYS ARGV

return redis.call('ZREM', KEYS[1], ARGV[1])
