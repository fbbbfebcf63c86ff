-- Buckets, as step.lua needs them. The twin of algorithms/bucket.hpp.

-- The quotient and remainder of (a * b + c) / m, for b and m below 2^45. When the product is too big to be
-- exact, `a` is taken in 7-bit digits, so that no partial sum passes 2^53.
---@param a number
---@param b number
---@param c number
---@param m number
---@return number, number
local function divide(a, b, c, m)
  local quotient, sum = 0, a * b + c
  if sum >= 2 ^ 52 then
    local digit = a % 128
    local high, rest = divide((a - digit) / 128, b, 0, m)
    local part = rest * 128 + digit * b
    quotient, sum = high * 128 + (part - part % m) / m, part % m + c
  end
  local remainder = sum % m
  return quotient + (sum - remainder) / m, remainder
end

-- Reads each key, takes `units` if they fit with `kept` to spare, and writes it. With `units` 0 it stops
-- after reading, and without `units` it only writes what it is given. It is one loop because nearly every
-- request comes this way, and a call for each part would cost Redis a tenth more.
-- It takes the limit's setting, since closing over those numbers would double a small call's garbage.
local function pass(setting, values, now, set, first, last, units, kept, used, credit, hidden)
  local keys, pack, unpack_bytes, format = KEYS, struct.pack, struct.unpack, string.format
  local capacity, backlog, ceiling, gain, step, carry, carried_capacity, carried_backlog, _, holds,
    own_mark = unpack(setting, 3)
  local refusals = 0
  -- Keys that were absent all store the same.
  local fresh_value, fresh_expiry
  for index = first, last do
    local value = values[index]
    if fresh_value and not value then
      set('SET', keys[index], fresh_value, 'PXAT', fresh_expiry)
    else
      local stamp, rewrite = now, false
      if units then
        used, hidden = 0, 0
        local mark, stored_used, stored_credit, stored_stamp, stored_hidden = 0, 0, 0, now, 0
        if value then
          if #value == 25 then
            stored_stamp, stored_used, stored_credit, mark = unpack_bytes('<I7I6I6I6', value)
          elseif #value == 12 then
            stored_stamp, stored_used = unpack_bytes('<I7I5', value)
          end
          if stored_stamp > now or (mark ~= own_mark or stored_used > holds or stored_credit >= step)
            and (stored_used ~= 1 or #value ~= 12) then
            mark, stored_used, stored_credit, stored_stamp, stored_hidden =
              0, require('convert')(keys[index], value, now, holds, ceiling, step, divide)
            if stored_used + stored_hidden == 0 then values[index] = false end
          end
          used, credit, hidden = stored_used, stored_credit + (now - stored_stamp) * gain, stored_hidden
          if credit >= step then
            local regained
            regained, credit = divide(now - stored_stamp, gain, stored_credit, step)
            used = used - regained
          end
        end
        if used <= 0 then used, credit, hidden = 0, 0, hidden + used > 0 and hidden + used or 0 end

        local room, most = capacity, backlog
        if credit >= carry then room, most = carried_capacity, carried_backlog end
        if units == 0 then return used, room, most, credit, hidden end
        local wanted = used + kept
        if wanted <= most and wanted + units <= room then
          used = used + units
        else
          -- If another size may have written the key, it could expire before the wait that is promised.
          refusals, rewrite = refusals + 1, (mark ~= own_mark or gain ~= 1) and used + hidden > 0
          used, credit, stamp, hidden = rewrite and stored_used, stored_credit, stored_stamp, stored_hidden
        end
      end

      if used then
        local drain = (used + hidden) * step - credit
        if gain ~= 1 or drain >= 2 ^ 52 then
          drain = divide(used + hidden - 1, step, step - credit + gain - 1, gain)
        end
        local expiry = format('%d', (stamp + drain + 999) / 1000)
        local bytes
        if hidden > 0 or used > holds then
          bytes = pack('<I7I6I6I6I6I6', stamp, used, credit, step, holds, hidden)
        elseif used == 1 and credit == 0 and holds > 1 and not rewrite then
          bytes = pack('<I7I5', stamp, used)
        else
          bytes = pack('<I7I6I6I6', stamp, used, credit, own_mark)
        end
        if not value then fresh_value, fresh_expiry = bytes, expiry end
        set('SET', keys[index], bytes, 'PXAT', expiry)
      end
    end
  end
  return refusals
end

-- `setting` is what pack_bucket writes. Waiting lets a bucket go past its burst, or bounds a leaky one's
-- backlog, by what refills within max_wait. That is one unit more when the credit has reached `carry`.
---@param values (string|number|false)[]
---@param now number
---@param set function
---@param only_lone boolean
---@param setting number[]
---@return Limit|LoneLimit
return function(values, now, set, only_lone, setting)
  local function take_each(...) return pass(setting, values, now, set, ...) end
  if only_lone then return { size = setting[2], take_each = take_each } end

  local size, capacity, backlog, ceiling, gain, step = unpack(setting, 2, 7)
  local leaky = setting[11]

  local function close(index, used, refunded, credit, hidden)
    if used + hidden == 0 then return redis.call('DEL', KEYS[index]) end
    pass(setting, values, now, set, index, index, nil, 0, used, refunded and credit or 0, hidden)
  end

  local function wait(used, units, credit)
    local ahead = leaky == 1 and used or used + units - size
    return ahead > 0 and divide(ahead - 1, step, step - credit + gain - 1, gain) or 0
  end

  -- Had the units not been taken, the bucket might have been full for part of the time since, and regained
  -- nothing. So all that it can have regained stays used.
  local function give_back(index, units, taken_at)
    local used, _, _, credit, hidden = pass(setting, values, now, set, index, index, 0)
    if used == 0 then return hidden == 0 end
    local regained, ticks = divide(math.max(now - taken_at, 0), gain, 0, step)
    if regained >= units then return false end
    used, credit = used - units + regained, credit - ticks
    if credit < 0 then used, credit = used + 1, credit + step end
    close(index, math.max(used, 0), used > 0, credit, hidden)
    return used <= 0 and hidden == 0
  end

  return {
    size = size, capacity = capacity, backlog = backlog, ceiling = ceiling,
    close = close, take_each = take_each, wait = wait, give_back = give_back,
    open = function(index) return pass(setting, values, now, set, index, index, 0) end,
    leave = function(index) pass(setting, values, now, set, index, index, 1, math.huge) end,
  }
end
