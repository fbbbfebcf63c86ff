-- The store's step, run inside Redis on a batch of plans. Its twin is store/step.cpp.
--
-- It decides and stores, and answers with what each key held before the batch, then the time. From those
-- the caller works out every decision with the twin, so no per-request result is built here.
--
-- The whole batch happens at one instant, which makes every counter a whole number, `used`, that plans
-- move up and down. An algorithm only has to open a key into that number and close the number back into
-- the key. A key that holds anything we did not write opens empty.
--
-- ARGV[1] is made by program.cpp, and format.hpp describes the values. Numbers are doubles: they are exact
-- below 2^53, and must be formatted with %d before Redis sees them.

local keys, call, pack, unpack_bytes, format = KEYS, redis.call, struct.pack, struct.unpack, string.format

local TAKE, REFUND = 0, 1
local BUCKET, LOG = 0, 2
local LAST_INSTANT = 2 ^ 53
local MAX_USED = 1e14

---@type number[][], number[], number[], number[], number?
local settings, lone_groups, shared_limits, runs, given_time = cmsgpack.unpack(ARGV[1])

local now = given_time
if not now then
  local time = call('TIME')
  now = time[1] * 1e6 + time[2]
end
---@cast now number

---@type (string|number|false)[]
local values = call('MGET', unpack(keys))

-- `open` gives used, the capacity and backlog that hold now, and two notes that the others take back.
---@class Limit
---@field size number The most that one request can ever take.
---@field capacity number A request is admitted if `used` then stays within this,
---@field backlog number and if `used` was within this before it.
---@field ceiling number Where `used` saturates.
---@field open fun(index: number): number, number, number, any, any
---@field close fun(index: number, used: number, lowest: number, a: any, b: any)
---@field take_each fun(first: number, last: number, units: number) Opens, takes from and closes each key.
---@field reveal? fun(units: number, a: any, b: any) Puts in the answer the entry of the nth oldest unit.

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
---@param size number
---@param capacity number
---@param backlog number
---@param ceiling number
---@param gain number
---@param step number
---@param carry number
---@param carried_capacity number
---@param carried_backlog number
---@return Limit
local function bucket(size, capacity, backlog, ceiling, gain, step, carry, carried_capacity, carried_backlog)
  -- Keys that were full all store the same, so the last strings that had no credit are kept.
  local plain_used, plain_stamp, plain_value, plain_expiry

  -- Reads each key, takes `units` if they fit, and writes it. With `units` 0 it stops after reading, and
  -- without `units` it only writes what it is given. It is one loop because nearly every request comes this
  -- way, and a call for each part would cost Redis a tenth more.
  local function pass(first, last, units, used, credit, stamp)
    for index = first, last do
      if units then
        local value = values[index]
        used = 0
        if value then
          local old_step = step
          if #value == 25 then
            stamp, used, credit, old_step = unpack_bytes('<I7I6I6I6', value)
          elseif #value == 12 then
            credit, stamp, used = 0, unpack_bytes('<I7I5', value)
          end
          if used == 0 or stamp >= 2 ^ 53 or credit >= old_step then
            values[index], used = false, 0
          else
            if old_step ~= step then credit = divide(credit, step, 0, old_step) end
            if used > ceiling then used = ceiling end
            if stamp < now then
              local ticks = credit + (now - stamp) * gain
              if ticks >= step then
                local regained
                regained, ticks = divide(now - stamp, gain, credit, step)
                used = used - regained
              end
              credit, stamp = ticks, now
            end
          end
        end
        if used <= 0 then used, credit, stamp = 0, 0, now end

        local room, most = capacity, backlog
        if credit >= carry then room, most = carried_capacity, carried_backlog end
        if units == 0 then return used, room, most, credit, stamp end
        used = used <= most and used + units <= room and used + units
      end

      if used and credit == 0 and used == plain_used and stamp == plain_stamp then
        call('SET', keys[index], plain_value, 'PXAT', plain_expiry)
      elseif used then
        local drain = used * step - credit
        if gain ~= 1 or drain >= 2 ^ 52 then
          drain = divide(used - 1, step, step - credit + gain - 1, gain)
        end
        local expiry = format('%d', (stamp + drain + 999) / 1000)
        if credit == 0 and used < 2 ^ 40 then
          plain_used, plain_stamp, plain_value, plain_expiry = used, stamp, pack('<I7I5', stamp, used), expiry
          call('SET', keys[index], plain_value, 'PXAT', expiry)
        else
          call('SET', keys[index], pack('<I7I6I6I6', stamp, used, credit, step), 'PXAT', expiry)
        end
      end
    end
  end

  local function close(index, used, lowest, credit, stamp)
    if used == 0 then return call('DEL', keys[index]) end
    if lowest == 0 then credit, stamp = 0, now end
    pass(index, index, nil, used, credit, stamp)
  end

  return {
    size = size, capacity = capacity, backlog = backlog, ceiling = ceiling,
    open = function(index) return pass(index, index, 0) end, close = close, take_each = pass,
  }
end

-- A ledger's entry is its expiry and the running total before and after it. Windows keep their few entries
-- in a string, and a log keeps its many in a list.
local ENTRY, ENTRY_SIZE, WRAP, MAX_ENTRIES = '<I7I6I6', 19, 2 ^ 48, 100000

---@class Storage
---@field partial? boolean Whether the answer holds only the entries that were read.
---@field load fun(index: number): any Gives the source that the other functions take.
---@field read fun(source: any, position: number): number, number, number
---@field length fun(source: any): number
---@field write fun(key: string, source: any, first: number, last: number, at: string, a: string, b: string?)
---Keeps the entries from `first` to `last`, adds one or two, and has the key expire `at`.

---@return Storage
local function in_string()
  return {
    load = function(index) return values[index] or '' end,
    length = function(text) return #text % ENTRY_SIZE == 0 and #text / ENTRY_SIZE or 0 end,
    read = function(text, position) return unpack_bytes(ENTRY, text, (position - 1) * ENTRY_SIZE + 1) end,
    write = function(key, text, first, last, expiry, a, b)
      if last >= first then a = text:sub((first - 1) * ENTRY_SIZE + 1, last * ENTRY_SIZE) .. a end
      call('SET', key, b and a .. b or a, 'PXAT', expiry)
    end,
  }
end

---@return Storage
local function in_list()
  return {
    partial = true,
    load = function(index)
      local length = redis.pcall('LLEN', keys[index])
      return { key = keys[index], exists = length ~= 0, length = tonumber(length) or 0, seen = {} }
    end,
    length = function(list) return list.length end,
    read = function(list, position)
      local entry = list.seen[position] or call('LINDEX', list.key, format('%d', position - 1))
      if #entry ~= ENTRY_SIZE then return LAST_INSTANT, 0, 0 end
      list.seen[position] = entry
      return unpack_bytes(ENTRY, entry)
    end,
    write = function(key, list, first, last, expiry, a, b)
      if last >= first then
        call('LTRIM', key, format('%d', first - 1), format('%d', last - 1))
      elseif list.exists then
        call('DEL', key)
      end
      if b then call('RPUSH', key, a, b) else call('RPUSH', key, a) end
      call('PEXPIREAT', key, expiry)
    end,
  }
end

-- The first position from `low` to `high` that passes the test, or high + 1. It is nearly always close to
-- `low`, so the strides start small.
---@param low number
---@param high number
---@param passes fun(position: number): boolean
---@return number
local function search(low, high, passes)
  local stride = 0
  while low <= high do
    local probe = math.min(low + stride, math.floor((low + high) / 2))
    if passes(probe) then high = probe - 1 else low, stride = probe + 1, stride * 2 + 1 end
  end
  return low
end

---@param storage Storage
---@param count number
---@param slice number
---@param shift number
---@param lag number
---@param joins_newest number
---@return Limit
local function window(storage, count, slice, shift, lag, joins_newest)
  local load, length, read, write = storage.load, storage.length, storage.read, storage.write
  local new_expiry = now - (now + shift) % slice + slice + lag
  local new_expiry_text, fresh_used, fresh_entry = format('%d', (new_expiry + 999) / 1000), 0, ''

  local function open(index)
    local source = load(index)
    local last = length(source)
    if last > 0 then
      local newest, base, total = read(source, last)
      if newest > now and newest < LAST_INSTANT then
        local first = 1
        if last > 1 then
          local oldest
          oldest, base = read(source, 1)
          if oldest <= now then
            first = search(2, last - 1, function(position) return read(source, position) > now end)
            oldest, base = read(source, first)
          end
          if oldest > newest then base = total end
        end
        local used = (total - base) % WRAP
        if used > 0 and used <= MAX_USED then return used, count, MAX_USED, source, first end
      end
    end
    values[index] = false
    return 0, count, MAX_USED, source, last + 1
  end

  local function position_of(units, source, first)
    local _, base = read(source, first)
    return search(first, length(source) - 1, function(probe)
      local _, _, total = read(source, probe)
      return (total - base) % WRAP >= units
    end)
  end

  -- Refunds take the newest units first, so a batch keeps the oldest `lowest` units and adds the rest now.
  local function close(index, used, lowest, source, first)
    local key = keys[index]
    if used == 0 then return call('DEL', key) end
    if lowest == 0 then
      if used ~= fresh_used then fresh_used, fresh_entry = used, pack(ENTRY, new_expiry, 0, used) end
      return write(key, source, 1, 0, new_expiry_text, fresh_entry)
    end

    local last = length(source)
    local expires, before, total = read(source, last)
    local base = before
    if first < last then base = select(2, read(source, first)) end
    if lowest < (total - base) % WRAP then
      last = position_of(lowest, source, first)
      expires, before = read(source, last)
    end

    local kept, after = (base + lowest) % WRAP, (base + used) % WRAP
    if used > lowest and joins_newest == 0 and new_expiry > expires then
      if last - first + 1 < MAX_ENTRIES then
        local previous, added = pack(ENTRY, expires, before, kept), pack(ENTRY, new_expiry, kept, after)
        return write(key, source, first, last - 1, new_expiry_text, previous, added)
      end
      expires = new_expiry
    end
    local expiry_text = expires == new_expiry and new_expiry_text or format('%d', (expires + 999) / 1000)
    write(key, source, first, last - 1, expiry_text, pack(ENTRY, expires, before, after))
  end

  local function take_each(first, last, units)
    for index = first, last do
      local used, _, _, source, oldest = open(index)
      if used + units <= count then close(index, used + units, used, source, oldest) end
    end
  end

  local function reveal(units, source, first)
    if first <= length(source) then read(source, position_of(units, source, first)) end
  end

  return {
    size = count, capacity = count, backlog = MAX_USED, ceiling = MAX_USED,
    open = open, close = close, take_each = take_each, reveal = storage.partial and reveal or nil,
  }
end

---@type Limit[]
local limits = {}
for i = 1, #settings do
  local setting = settings[i]
  if setting[1] == BUCKET then
    limits[i] = bucket(unpack(setting, 2))
  else
    limits[i] = window(setting[1] == LOG and in_list() or in_string(), unpack(setting, 2))
  end
end

-- The common case, a take that has its one key to itself, needs nothing kept between open and close.
local lone = 0
for at = 1, #lone_groups, 3 do
  local limit, units, count = limits[lone_groups[at]], lone_groups[at + 1], lone_groups[at + 2]
  if units <= limit.size then limit.take_each(lone + 1, lone + count, units) end
  lone = lone + count
end

---@class Counter
---@field limit Limit
---@field used number
---@field lowest number The least that `used` has been in this batch.
---@field capacity number
---@field backlog number
---@field a any
---@field b any
---@field changed boolean

---@type Counter[]
local counters = {}
for i = 1, #shared_limits do
  local limit = limits[shared_limits[i]]
  local used, capacity, backlog, a, b = limit.open(lone + i)
  counters[i] = {
    limit = limit, used = used, lowest = used, capacity = capacity, backlog = backlog,
    a = a, b = b, changed = false,
  }
end

-- How many of `times` like takes every claim has room for. A claim is a counter, its need and its units.
---@param first number
---@param last number
---@param times number
---@return number
local function admitted(first, last, times)
  for at = first, last, 3 do
    local counter, need, units = counters[runs[at]], runs[at + 1], runs[at + 2]
    local spare = counter.capacity - need
    if spare > counter.backlog then spare = counter.backlog end
    spare = spare - counter.used
    if spare < 0 or need > counter.limit.size then return 0 end
    if spare < (times - 1) * units then times = (spare - spare % units) / units + 1 end
  end
  return times
end

local at = 1
while at <= #runs do
  local action, asked, first = runs[at], runs[at + 1], at + 3
  at = first + 3 * runs[at + 2]
  local times = action == TAKE and admitted(first, at - 1, asked) or asked
  for claim = first, at - 1, 3 do
    local counter, units = counters[runs[claim]], times * runs[claim + 2]
    local limit, used = counter.limit, counter.used
    if units > 0 then
      used = action == REFUND and used - units or used + units
      if used > limit.ceiling then used = limit.ceiling end
      if used <= 0 then used, counter.capacity, counter.backlog = 0, limit.capacity, limit.backlog end
      if used < counter.lowest then counter.lowest = used end
      counter.used, counter.changed = used, true
    end
    -- The twin will ask when a refused take can come back, and what is newest after a refund.
    if limit.reveal and (times < asked or action == REFUND) then
      limit.reveal(action == REFUND and used or used + runs[claim + 1] - limit.size, counter.a, counter.b)
    end
  end
end

-- A log is too big to send, so it answers with just the live entries that were read.
---@param seen table<number, string>
---@param first number
---@return string
local function excerpt(seen, first)
  local entries = {}
  for position in pairs(seen) do
    if position >= first then entries[#entries + 1] = position end
  end
  table.sort(entries)
  for i = 1, #entries do entries[i] = seen[entries[i]] end
  return table.concat(entries)
end

for i = 1, #counters do
  local counter = counters[i]
  local limit = counter.limit
  if counter.changed then limit.close(lone + i, counter.used, counter.lowest, counter.a, counter.b) end
  if limit.reveal then values[lone + i] = excerpt(counter.a.seen, counter.b) end
end

values[#keys + 1] = now
return values
