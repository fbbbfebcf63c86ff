-- One operation on one queue. shelf.cpp makes the arguments and reads the replies. Times are microseconds.

local key = {}
for i, name in ipairs({ 'totals', 'records', 'payloads', 'waiting', 'lines', 'heads', 'asleep', 'windows',
  'delayed', 'leased', 'done', 'dead', 'takers', 'probe', 'bell' }) do
  key[name] = KEYS[i]
end

local operation = ARGV[1]
local memory = require('memory')(key)
if operation == 'fill' then return memory.fill(ARGV[3] + 0) end
local exhausted = memory.exhausted()

local rule = {}
local latest
rule.max_length, rule.max_bytes, rule.max_in_flight, rule.max_age, rule.keep_done, rule.keep_dead, latest =
  struct.unpack('>I7I7I7I7I7I7I7', ARGV[2])

local writes = require('writes')
local records = require('records')(key, writes, latest)
local lines = require('lines')(key, writes)
local moves = require('moves')(key, writes, records, lines)

local TOO_MANY, TOO_MUCH, NO_MEMORY, NEVER = -1, -2, -3, -1
local MAX_TAKEN_BYTES, MAX_WOKEN = 4 * 1024 * 1024, 512
local TAKER_LIFE, LONGEST_TURN = 3000000, 1000000
-- How long a finding of low memory holds without a new probe, and how far redriving may then fill a queue.
local LOW_LIFE, MAX_LENGTH_WHEN_LOW = 60000000, 512
local NO_LEASE = string.rep('\0', 8)
local format, unpack_bytes, now = string.format, struct.unpack, records.now

-- The second half of a probe. Without the first half's key, it shows nothing.
if operation == 'measure' and redis.call('DEL', key.probe) == 1 then records.low_until = 0 end
if exhausted then records.low_until = now + LOW_LIFE end
local low = now < records.low_until

local behind, unswept = moves.sweep(rule)

---@return integer
local function length() return redis.call('HLEN', key.payloads) - redis.call('ZCARD', key.dead) end

---@return integer
local function room() return rule.max_in_flight - redis.call('ZCARD', key.leased) end

---@param set string
---@return number?
local function first_score(set) return tonumber(redis.call('ZRANGE', key[set], 0, 0, 'WITHSCORES')[2]) end

-- The bell wakes one idle taker, which rings it again if it leaves work behind. True if there is work.
---@return boolean
local function ring()
  local work = redis.call('EXISTS', key.heads) == 1 and room() > 0 and now >= records.turn_ends
  local rung = redis.call('EXISTS', key.bell) == 1
  if work and not rung then redis.call('RPUSH', key.bell, '') end
  if rung and not work then redis.call('DEL', key.bell) end
  return work
end

-- A job's record and position, or nothing.
---@param id string
---@return table
local function describe(id)
  local record = redis.call('HGET', key.records, id)
  return record and { record, (redis.call('ZRANK', key.waiting, id) or -1) + 1 } or {}
end

local operations = {}

function operations.measure() return 0 end

-- Takes an id, a line and print, and a payload for each job. Gives each a position, a refusal, or the
-- description of the job that has its id.
function operations.add()
  local ids, replies, added, repeats = {}, {}, {}, {}
  for at = 3, #ARGV, 3 do ids[#ids + 1] = ARGV[at] end
  local space, position = rule.max_length - length(), redis.call('ZCARD', key.waiting)
  local store_payload = writes.gather('HSET', key.payloads)
  for i, known in ipairs(redis.call('HMGET', key.records, unpack(ids))) do
    local id, marks, payload = ids[i], ARGV[3 * i + 1], ARGV[3 * i + 2]
    if known or added[id] then
      replies[i], repeats[#repeats + 1] = 0, i
    elseif space <= 0 or records.bytes + #payload > rule.max_bytes then
      replies[i] = space <= 0 and TOO_MANY or TOO_MUCH
    elseif low then
      replies[i] = NO_MEMORY
    else
      local place = records.next_place()
      store_payload(id, payload)
      records.bytes, space, position = records.bytes + #payload, space - 1, position + 1
      moves.move({
        id = id, state = '', cause = 0, attempts = 0, lapses = 0, size = #payload, arrival = place,
        place = place, line = marks:sub(1, 8), print = marks:sub(9), lease = NO_LEASE, result = '',
      }, 'w')
      replies[i], added[id] = position, true
    end
  end
  lines.flush()
  for _, i in ipairs(repeats) do replies[i] = describe(ids[i]) end
  ring()
  return replies
end

function operations.look()
  local replies = {}
  for at = 3, #ARGV do replies[at - 2] = describe(ARGV[at]) end
  return replies
end

---@param job Job
local function send_to_the_back(job)
  job.place = records.next_place()
  moves.move(job, 'w')
end

-- What each kind of news does to a job that is under the taker's lease.
---@type table<string, fun(job: Job, delay: number, cause: integer)>
local hear = {
  s = function(job) moves.move(job, 'r') end,
  w = function(job) moves.move(job, 'w') end,
  b = function(job, delay) moves.move(job, 'b', format('%d', now + delay)) end,
  d = function(job) moves.move(job, 'd') end,
  x = function(job, _, cause) moves.kill(job, cause) end,
  u = moves.lapse,
  l = function(job, delay)
    if delay == 0 then return send_to_the_back(job) end
    -- Having no lease tells it from a retry, which would go first.
    job.lease = NO_LEASE
    moves.move(job, 'b', format('%d', now + delay))
  end,
}

-- News may come twice, or late. Without the lease it is ignored, unless it is a success.
---@param first integer
local function hear_news(first)
  local ids, sleeps, freed, heard = {}, {}, {}, {}
  -- The latest news of a job is the one that counts.
  for at = #ARGV, first, -1 do ids[#ids + 1] = ARGV[at]:sub(1, 16) end
  for i, job in ipairs(records.load(ids)) do
    local news = ARGV[#ARGV + 1 - i]
    local kind, lease, attempts, cause, frees, delay, rest = unpack_bytes('>c1c8I2BBI7', news, 17)
    local leased = job and job.lease == lease and (job.state == 't' or job.state == 'r')
    if job and not heard[job.id] and (leased or kind == 'd' and job.state ~= 'd') then
      heard[job.id], job.attempts = true, attempts
      if rest <= #news and kind == 'w' then
        job.line = news:sub(rest)
      elseif rest <= #news then
        records.set_result(job, low and memory.shorten(news:sub(rest), job, kind) or news:sub(rest))
      end
      hear[kind](job, delay, cause)
      if kind == 'w' and delay > 0 then sleeps[job.line] = delay end
      if frees == 1 then freed[job.line] = true end
    end
  end
  if next(sleeps) then
    -- Rules change, so no line sleeps for long; but together they wake at most about 1,000 times a second.
    local longest = math.max(1000, redis.call('ZCARD', key.asleep)) * 1000
    for line, delay in pairs(sleeps) do lines.sleep(line, now + math.min(delay, longest)) end
  end
  lines.flush()
  for line in pairs(freed) do
    if redis.call('ZSCORE', key.asleep, line) then lines.wake(line) end
  end
  lines.flush()
end

-- Leases due retries, then jobs in line. Gives the id, payload, attempts, former state and lapses of each.
---@param count integer
---@param retries integer
---@param lease string
---@param lapse string
---@return table
local function take(count, retries, lease, lapse)
  local ids, taken, bytes = {}, {}, 0
  if count <= 0 or behind or now < records.turn_ends then return taken end
  if retries > 0 then
    ids = redis.call('ZRANGEBYSCORE', key.delayed, '-inf', format('%d', now), 'LIMIT', 0,
      math.min(count, retries))
  end
  if #ids < count then lines.take(count - #ids, ids) end
  local jobs, leased = records.load(ids), {}
  for i, job in ipairs(jobs) do
    if not job then
      redis.call('ZREM', key.delayed, ids[i])
    elseif job.state == 'b' and job.lease == NO_LEASE then
      send_to_the_back(job)
    elseif bytes < MAX_TAKEN_BYTES then
      local at = #taken
      taken[at + 1], taken[at + 2], taken[at + 3], taken[at + 4] = job.id, '', job.attempts, job.state
      taken[at + 5] = job.lapses
      bytes, job.lease, leased[#leased + 1] = bytes + job.size, lease, job.id
      moves.move(job, 't', lapse)
    elseif job.state == 'w' then
      lines.join(job)
    end
  end
  lines.flush()
  if #leased == 0 then return taken end
  for i, payload in ipairs(redis.call('HMGET', key.payloads, unpack(leased))) do
    taken[5 * i - 3] = payload or ''
  end
  return taken
end

-- Hears a taker's news of its jobs, and leases it more. Where limits may refuse, takers have turns: two that
-- checked their jobs at once could start a later one and put an earlier one back.
function operations.work()
  local count, retries, span, lease, taker, returned, ordered = unpack_bytes('>I2I2I7c8c8c8B', ARGV[3])
  if records.turn == returned then records.turn_ends = 0 end
  redis.call('ZREMRANGEBYSCORE', key.takers, '-inf', format('%d', now - TAKER_LIFE))
  if taker ~= NO_LEASE then redis.call('ZADD', key.takers, format('%d', now), taker) end
  hear_news(4)
  local due = redis.call('ZRANGEBYSCORE', key.asleep, '-inf', format('%d', now), 'LIMIT', 0, MAX_WOKEN)
  for _, line in ipairs(due) do lines.wake(line) end
  lines.flush()

  local taken = take(math.min(count, room()), retries, lease, format('%d', now + span))
  local next_work = math.min(first_score('asleep') or math.huge, first_score('leased') or math.huge)
  if #taken > 0 and ordered == 1 then records.turn, records.turn_ends = lease, now + LONGEST_TURN end
  if now < records.turn_ends then next_work = math.min(next_work, records.turn_ends) end
  if ring() or behind or unswept then next_work = now end
  local next_retry = room() > 0 and first_score('delayed')
  next_retry = next_retry and math.max(next_retry, records.turn_ends)
  return {
    taken, next_work < math.huge and math.max(0, next_work - now) or NEVER,
    next_retry and math.max(0, next_retry - now) or NEVER, redis.call('ZCARD', key.takers), records.results,
  }
end

function operations.counts()
  local waiting = redis.call('ZCARD', key.waiting)
  return {
    waiting, length() - waiting, redis.call('ZCARD', key.done), redis.call('ZCARD', key.dead), records.bytes,
    math.max(0, now - (first_score('waiting') or now)),
  }
end

-- Takes the first and last ranks. Gives the id, time of death and record of each.
function operations.dead()
  local listed, replies = redis.call('ZRANGE', key.dead, ARGV[3], ARGV[4], 'WITHSCORES'), {}
  for at = 1, #listed, 2 do
    local id = listed[at]
    replies[#replies + 1] = { id, listed[at + 1] - records.offset, redis.call('HGET', key.records, id) }
  end
  return replies
end

-- Takes an id, or '' and the time up to which jobs died, 0 for now. Gives how many it redrove, whether the
-- queue is full, whether to go on, and that time.
function operations.redrive()
  local most = low and math.min(rule.max_length, MAX_LENGTH_WHEN_LOW) or rule.max_length
  local space, count, full = most - length(), 0, false
  ---@param job Job|false
  local function revive(job)
    if not job or job.state ~= 'x' then return end
    full = count >= space
    if full then return end
    job.arrival = records.next_place()
    job.place, job.attempts, job.lapses, job.cause, count = job.arrival, 0, 0, 0, count + 1
    records.set_result(job, '')
    moves.move(job, 'w')
  end
  local time, more = ARGV[4] == '0' and now or ARGV[4] + 0, false
  if ARGV[3] == '' then
    more = moves.each_until('dead', time, revive)
  else
    revive(records.load({ ARGV[3] })[1])
  end
  lines.flush()
  ring()
  return { count, full and 1 or 0, more and not full and 1 or 0, time }
end

local reply = operations[operation]()
records.save_totals(operation == 'add' or operation == 'work')
return { reply, now, low and 1 or 0 }
