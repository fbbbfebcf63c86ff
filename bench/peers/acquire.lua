-- The usual semaphore on Redis: a sorted set of holders, scored by when they lapse.
-- release.lua is its other half.
--
-- KEYS: the semaphore. ARGV: the holder, the number of slots, the lease in milliseconds. Returns 1 or 0.
-- luacheck: read globals redis KEYS ARGV

---@type string[]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return 1
