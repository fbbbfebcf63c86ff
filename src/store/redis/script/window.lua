-- Windows and logs, as step.lua needs them. The twin of algorithms/window.hpp.

local keys, call, pack, format = KEYS, redis.call, struct.pack, string.format
local storages = require('storage')

local ENTRY, WRAP, MAX_ENTRIES, MAX_USED = storages.entry, 2 ^ 48, 100000, 1e14
-- A give-back rewrites every entry since its take, so it gives up past this many.
local MAX_REWRITTEN = 256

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

---@param values (string|number|false)[]
---@param now number
---@param set function
---@param is_log boolean
---@param count number
---@param slice number
---@param shift number
---@param lag number
---@param joins_newest number
---@return Limit
return function(values, now, set, is_log, count, slice, shift, lag, joins_newest)
  local storage = is_log and storages.in_list() or storages.in_string(set)
  local load, length, read, write = storage.load, storage.length, storage.read, storage.write
  local new_expiry = now - (now + shift) % slice + slice + lag
  local new_expiry_text, fresh_used, fresh_entry = format('%d', (new_expiry + 999) / 1000), 0, ''

  -- Bytes that are not ours nearly always read as a time too far ahead, on a key that does not expire.
  local function is_ours(index, newest)
    return newest < 2 ^ 53 and (newest <= new_expiry or call('PTTL', keys[index]) ~= -1)
  end

  -- After the clock has stepped back, the units count for at most one more period.
  local function recover_from_clock_step(index, source, last, total)
    local latest = now + slice + lag
    local first = search(1, last, function(position) return read(source, position) > now end)
    local late = search(first, last, function(position) return read(source, position) >= latest end)
    local _, before = read(source, late)
    -- Not through `set`, since the key is read again at once.
    local write_now = is_log and write or storages.in_string(call).write
    write_now(keys[index], source, format('%d', (latest + 999) / 1000), first, late - 1, nil,
      pack(ENTRY, latest, before, total))
    values[index] = not is_log and call('MGET', keys[index])[1]
  end

  local function open(index)
    local source = load(index, values[index])
    local last = length(source)
    if last > 0 then
      local newest, base, total = read(source, last)
      if newest > now and is_ours(index, newest) then
        if newest > now + slice + lag then
          recover_from_clock_step(index, source, last, total)
          return open(index)
        end
        local first = 1
        if last > 1 then
          local oldest
          oldest, base = read(source, 1)
          if oldest <= now then
            first = search(2, last - 1, function(position) return read(source, position) > now end)
            oldest, base = read(source, first)
            -- A partial excerpt is made once the batch has read all it needs.
            if not storage.partial then values[index] = storage.excerpt(source, first) end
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

  -- That of the entry which holds the nth oldest unit, or of the newest entry.
  local function position_of(units, source, first)
    local _, base = read(source, first)
    return search(first, length(source) - 1, function(probe)
      local _, _, total = read(source, probe)
      return (total - base) % WRAP >= units
    end)
  end

  -- Refunds take from the oldest end and the rest is added at the newest, so their order does not matter.
  local function close(index, used, refunded, source, first)
    local key = keys[index]
    if used == 0 then return call('DEL', key) end
    if not refunded then
      if used ~= fresh_used then fresh_used, fresh_entry = used, pack(ENTRY, new_expiry, 0, used) end
      return write(key, source, new_expiry_text, 1, 0, nil, fresh_entry)
    end

    local last = length(source)
    local newest, before, total = read(source, last)
    local base = first < last and select(2, read(source, first)) or before
    local kept = (total - base) % WRAP - refunded
    local expires = used > kept and joins_newest == 0 and new_expiry > newest and new_expiry or newest
    local expiry = expires == new_expiry and new_expiry_text or format('%d', (expires + 999) / 1000)
    if kept <= 0 then return write(key, source, expiry, 1, 0, nil, pack(ENTRY, expires, 0, used)) end

    local head
    if refunded > 0 then
      first, base = position_of(refunded + 1, source, first), (base + refunded) % WRAP
      local oldest, _, after = read(source, first)
      if first < last then head = pack(ENTRY, oldest, base, after) else before = base end
    end
    local after = (base + used) % WRAP
    if expires > newest and last - first + 1 < MAX_ENTRIES then
      local added = pack(ENTRY, expires, total, after)
      if refunded == 0 then return write(key, source, expiry, first, last, nil, added) end
      return write(key, source, expiry, first, last - 1, head, pack(ENTRY, newest, before, total), added)
    end
    write(key, source, expiry, first, last - 1, head, pack(ENTRY, expires, before, after))
  end

  local function take_each(first, last, units, kept)
    local refusals = 0
    for index = first, last do
      local used, _, _, source, oldest = open(index)
      if used + units + kept <= count then
        close(index, used + units, used > 0 and 0, source, oldest)
      else
        refusals = refusals + 1
      end
    end
    return refusals
  end

  -- Only the entry that the units joined can give them back: from any other, they would be someone else's.
  local function give_back(index, units, expires)
    local used, _, _, source, first = open(index)
    if used == 0 then return true end
    local last = length(source)
    local at = last
    while at > first and last - at < MAX_REWRITTEN and read(source, at) > expires do at = at - 1 end
    local found, start, finish = read(source, at)
    if found ~= expires then return false end
    units = math.min(units, (finish - start) % WRAP)

    -- From the entry before it, so that there is one to write even if it was the newest and is now empty.
    local from, entries, newest = math.max(first, at - 1), {}, 0
    for position = from, last do
      local expiry, before, after = read(source, position)
      if position > at then before = (before - units) % WRAP end
      if position >= at then after = (after - units) % WRAP end
      if before ~= after then entries[#entries + 1], newest = pack(ENTRY, expiry, before, after), expiry end
    end
    if #entries == 0 then return call('DEL', keys[index]) end
    write(keys[index], source, format('%d', (newest + 999) / 1000), first, from - 1, nil, unpack(entries))
  end

  local function reveal(units, source, first)
    if first <= length(source) then read(source, position_of(units, source, first)) end
  end

  return {
    size = count, capacity = count, backlog = MAX_USED, ceiling = MAX_USED,
    open = open, close = close, take_each = take_each, give_back = give_back,
    reveal = storage.partial and reveal or nil, excerpt = storage.partial and storage.excerpt or nil,
  }
end
