-- The usual way to limit on Redis: one call of a GCRA script for each decision. The caller works out the
-- interval, so that the script does as little as it can.
--
-- KEYS: the bucket. ARGV: microseconds for each unit, burst, cost.
-- Returns: allowed (1 or 0), remaining, milliseconds until a retry, milliseconds until full.
-- luacheck: read globals redis KEYS ARGV

---@type string
local key = KEYS[1]
---@type number?, number?, number?
local interval, burst, cost = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])

---@type string[] seconds and microseconds
local time = redis.call("TIME")
local now = time[1] * 1000000 + time[2]

local owed = (tonumber(redis.call("GET", key)) or now) - now
if owed < 0 then
  owed = 0
end
local owed_after = owed + cost * interval
local room = burst * interval - owed_after

-- Redis drops the fraction of a number in a reply, so adding 999 rounds a time up.
if room < 0 then
  return { 0, 0, (999 - room) / 1000, (owed + 999) / 1000 }
end
local reset_ms = math.ceil(owed_after / 1000)
redis.call("SET", key, now + owed_after, "PX", reset_ms)
return { 1, room / interval, 0, reset_ms }
