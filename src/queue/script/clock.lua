-- A queue's own time, which goes on smoothly when Redis's clock steps: Redis's time plus a stored offset.
--
-- A step back shows against the last time that the queue stored. A step forward looks like an idle spell, so
-- the caller gives `latest`: the last queue time that it heard, plus what its steady clock has counted since.

-- A call can be this long on its way without counting as a step.
local MAX_TRANSIT = 2000000

-- Gives the queue's time and its new offset. `latest` is 0 from a caller that has heard no time yet.
---@param offset number
---@param last number
---@param latest number
---@return number, number
return function(offset, last, latest)
  local time = redis.call('TIME')
  local redis_now = time[1] * 1000000 + time[2]
  local now = redis_now + offset
  if latest > 0 and now > latest + MAX_TRANSIT then now = latest end
  now = math.max(now, last)
  return now, now - redis_now
end
