-- Buckets, as step.lua needs them. The twin of algorithms/bucket.hpp.

local keys, call, pack, unpack_bytes, format = KEYS, redis.call, struct.pack, struct.unpack, string.format

-- The forms of a value, which format.hpp describes.
local SHORT, LONG, EXTENDED, MARK_UNIT = '<I7I5', '<I7I6I6I6', '<I7I6I6I6I6I6', 2 ^ 45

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

-- Waiting lets a bucket go past its burst, or bounds a leaky one's backlog, by what refills within
-- max_wait. That is one unit more when the credit has reached `carry`.
---@param values (string|number|false)[]
---@param now number
---@param set function
---@param only_lone boolean
---@param holds number
---@param own_mark number
---@param size number
---@param capacity number
---@param backlog number
---@param ceiling number
---@param gain number
---@param step number
---@param carry number
---@param carried_capacity number
---@param carried_backlog number
---@param leaky number
---@return Limit|LoneLimit
return function(values, now, set, only_lone, holds, own_mark, size, capacity, backlog, ceiling, gain, step,
                carry, carried_capacity, carried_backlog, leaky)
  -- Keys that were full all store the same, so the last strings that had no credit are kept.
  local plain_used, plain_value, plain_expiry

  -- Reads a value of any form, as Bucket::convert gives it: used, credit, stamp and hidden.
  local function convert(index, value)
    local stamp, used, credit, old_step, old_holds, hidden = 0, 0, 0, step, holds, 0
    if #value == 12 then
      stamp, used = unpack_bytes(SHORT, value)
    elseif #value == 25 then
      stamp, used, credit, old_step = unpack_bytes(LONG, value)
      if old_step >= MARK_UNIT then old_step, old_holds = old_step % MARK_UNIT, used end
    elseif #value == 37 then
      stamp, used, credit, old_step, old_holds, hidden = unpack_bytes(EXTENDED, value)
    end
    -- Other bytes of the right length nearly always read as a debt or a time to come. Those are rare enough
    -- to afford asking whether the key expires, as all of ours do.
    if used + hidden == 0 or credit >= old_step or (used + hidden > holds or stamp > now)
      and (stamp >= 2 ^ 53 or call('PTTL', keys[index]) == -1) then
      values[index] = false
      return 0, 0, now, 0
    end
    local min = math.min
    local to_hide = old_holds > holds and math.max(0, min(used, old_holds) - holds)
      or -min(hidden, holds - old_holds)
    if old_step ~= step then credit = divide(credit, step, 0, old_step) end
    return min(used - to_hide, ceiling), credit, min(stamp, now), min(hidden + to_hide, ceiling)
  end

  -- Reads each key, takes `units` if they fit with `kept` to spare, and writes it. With `units` 0 it stops
  -- after reading, and without `units` it only writes what it is given. It is one loop because nearly every
  -- request comes this way, and a call for each part would cost Redis a tenth more.
  local function pass(first, last, units, kept, used, credit, stamp, hidden)
    local refusals = 0
    for index = first, last do
      -- Whether another size may have written the key. A refusal then writes it again, converted, or the key
      -- could expire before the wait that was promised.
      local doubtful = false
      if units then
        local value = values[index]
        local old_used, old_credit, old_stamp, old_hidden
        used, hidden = 0, 0
        if value then
          local mark = own_mark
          doubtful = gain ~= 1
          if #value == 25 then
            stamp, used, credit, mark = unpack_bytes(LONG, value)
          elseif #value == 12 then
            doubtful, credit, stamp, used = true, 0, unpack_bytes(SHORT, value)
            if used > 1 then mark = 0 end
          end
          if mark ~= own_mark or used == 0 or used > holds or credit >= step or stamp > now then
            doubtful, used, credit, stamp, hidden = true, convert(index, value)
          end
          old_used, old_credit, old_stamp, old_hidden = used, credit, stamp, hidden
          local ticks = credit + (now - stamp) * gain
          if ticks >= step then
            local regained
            regained, ticks = divide(now - stamp, gain, credit, step)
            used = used - regained
          end
          credit = ticks
        end
        if used <= 0 then
          used, credit, hidden = 0, 0, hidden + used
          if hidden <= 0 then hidden, doubtful = 0, false end
        end
        stamp = now

        local room, most = capacity, backlog
        if credit >= carry then room, most = carried_capacity, carried_backlog end
        if units == 0 then return used, room, most, credit, hidden end
        local wanted = used + kept
        if wanted <= most and wanted + units <= room then
          used, doubtful = used + units, false
        else
          refusals = refusals + 1
          used, credit, stamp, hidden = doubtful and old_used, old_credit, old_stamp, old_hidden
        end
      end

      local plain = used and credit == 0 and hidden == 0 and not doubtful
      if plain and used == plain_used then
        set('SET', keys[index], plain_value, 'PXAT', plain_expiry)
      elseif used then
        local drain = (used + hidden) * step - credit
        if gain ~= 1 or drain >= 2 ^ 52 then
          drain = divide(used + hidden - 1, step, step - credit + gain - 1, gain)
        end
        local expiry = format('%d', (stamp + drain + 999) / 1000)
        local value
        if hidden > 0 or used > holds then
          value = pack(EXTENDED, stamp, used, credit, step, holds, hidden)
        elseif plain and used == 1 and holds > 1 then
          value = pack(SHORT, stamp, used)
        else
          value = pack(LONG, stamp, used, credit, own_mark)
        end
        if plain then plain_used, plain_value, plain_expiry = used, value, expiry end
        set('SET', keys[index], value, 'PXAT', expiry)
      end
    end
    return refusals
  end

  if only_lone then return { size = size, take_each = pass } end

  local function close(index, used, refunded, credit, hidden)
    if used + hidden == 0 then return call('DEL', keys[index]) end
    pass(index, index, nil, 0, used, refunded and credit or 0, now, hidden)
  end

  local function wait(used, units, credit)
    local ahead = leaky == 1 and used or used + units - size
    return ahead > 0 and divide(ahead - 1, step, step - credit + gain - 1, gain) or 0
  end

  -- Had the units not been taken, the bucket might have been full for part of the time since, and regained
  -- nothing. So all that it can have regained stays used.
  local function give_back(index, units, taken_at)
    local used, _, _, credit, hidden = pass(index, index, 0)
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
    open = function(index) return pass(index, index, 0) end, close = close, take_each = pass, wait = wait,
    give_back = give_back, leave = function(index) pass(index, index, 1, math.huge) end,
  }
end
