-- Reads a bucket's value of any form, which format.hpp describes. The twin of Bucket::convert.

---@param key string
---@param value string
---@param now number
---@param holds number
---@param ceiling number
---@param step number
---@param divide fun(a: number, b: number, c: number, m: number): number, number
---@return number used Zero, like `hidden`, for a value that is not ours.
---@return number credit
---@return number stamp
---@return number hidden
return function(key, value, now, holds, ceiling, step, divide)
  local stamp, used, credit, old_step, old_holds, hidden = 0, 0, 0, step, holds, 0
  if #value == 12 then
    stamp, used = struct.unpack('<I7I5', value)
  elseif #value == 25 then
    stamp, used, credit, old_step = struct.unpack('<I7I6I6I6', value)
    -- A marked step says that there is no debt.
    if old_step >= 2 ^ 45 then old_step, old_holds = old_step % 2 ^ 45, used end
  elseif #value == 37 then
    stamp, used, credit, old_step, old_holds, hidden = struct.unpack('<I7I6I6I6I6I6', value)
  end
  -- Other bytes of the right length nearly always read as a debt or a time to come. Those are rare enough
  -- to afford asking whether the key expires, as all of ours do.
  if credit >= old_step or (used + hidden > holds or stamp > now)
    and (stamp >= 2 ^ 53 or redis.call('PTTL', key) == -1) then
    return 0, 0, now, 0
  end
  local min = math.min
  local to_hide = old_holds > holds and math.max(0, min(used, old_holds) - holds)
    or -min(hidden, holds - old_holds)
  if old_step ~= step then credit = divide(credit, step, 0, old_step) end
  return min(used - to_hide, ceiling), credit, min(stamp, now), min(hidden + to_hide, ceiling)
end
