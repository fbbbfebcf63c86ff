-- Jobs' records, and the totals over them. docs/queues.md gives the format.

---@class Job
---@field id string
---@field state string
---@field cause integer
---@field attempts integer
---@field lapses integer
---@field size integer
---@field arrival integer
---@field place integer
---@field line string
---@field print string
---@field lease string
---@field result string

---@param key table<string, string>
---@param writes table
---@param latest number See clock.lua.
return function(key, writes, latest)
  local LAYOUT = '>c1BI2BI4I7I7c8c8c8'
  -- A step back of Redis's clock can lengthen a wait by this much more than its own length.
  local TIME_BETWEEN_STAMPS = 100000
  local pack, unpack_bytes, format = struct.pack, struct.unpack, string.format
  local store, erase = writes.gather('HSET', key.records), writes.gather('HDEL', key.records)
  local erase_payload = writes.gather('HDEL', key.payloads)

  local stored = redis.call('HMGET', key.totals, 'place', 'bytes', 'results', 'turn', 'turn_ends',
    'low_until', 'offset', 'time')
  local place, bytes, results = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
  local turn, turn_ends = stored[4] or '', tonumber(stored[5]) or 0
  local low_until = tonumber(stored[6]) or 0
  local offset, stamp = tonumber(stored[7]) or 0, tonumber(stored[8]) or 0
  local records = { place = place, bytes = bytes, results = results, low_until = low_until }
  records.turn, records.turn_ends = turn, turn_ends
  records.now, records.offset = require('clock')(offset, stamp, latest)

  -- A place in the order of arrival: the time, made unique.
  ---@return integer
  function records.next_place()
    records.place = math.max(records.place + 1, records.now)
    return records.place
  end

  -- The result matches `ids`, with false where there is no such job.
  ---@param ids string[]
  ---@return (Job|false)[]
  function records.load(ids)
    if #ids == 0 then return {} end
    local jobs = redis.call('HMGET', key.records, unpack(ids))
    for i, record in ipairs(jobs) do
      if record then
        local state, cause, attempts, lapses, size, arrival, its_place, line, print, lease, rest =
          unpack_bytes(LAYOUT, record)
        jobs[i] = {
          id = ids[i], state = state, cause = cause, attempts = attempts, lapses = lapses, size = size,
          arrival = arrival, place = its_place, line = line, print = print, lease = lease,
          result = record:sub(rest),
        }
      end
    end
    return jobs
  end

  ---@param job Job
  function records.save(job)
    store(job.id, pack(LAYOUT, job.state, job.cause, job.attempts, job.lapses, job.size, job.arrival,
      job.place, job.line, job.print, job.lease) .. job.result)
  end

  ---@param job Job
  ---@param result string
  function records.set_result(job, result)
    records.results = records.results + #result - #job.result
    job.result = result
  end

  ---@param job Job
  function records.drop_payload(job)
    erase_payload(job.id)
    records.bytes = records.bytes - job.size
    job.size = 0
  end

  ---@param job Job
  function records.forget(job)
    if job.size > 0 then records.drop_payload(job) end
    records.set_result(job, '')
    erase(job.id)
  end

  ---@param starts_waits boolean Whether the call may have started a lease or any other wait.
  function records.save_totals(starts_waits)
    if records.offset ~= offset or starts_waits and records.now >= stamp + TIME_BETWEEN_STAMPS then
      redis.call('HSET', key.totals, 'offset', format('%d', records.offset),
        'time', format('%d', records.now))
    end
    if records.low_until ~= low_until then
      redis.call('HSET', key.totals, 'low_until', format('%d', records.low_until))
    end
    if records.turn ~= turn or records.turn_ends ~= turn_ends then
      redis.call('HSET', key.totals, 'turn', records.turn, 'turn_ends', format('%d', records.turn_ends))
    end
    if records.place == place and records.bytes == bytes and records.results == results then return end
    redis.call('HSET', key.totals, 'place', format('%d', records.place), 'bytes', format('%d', records.bytes),
      'results', format('%d', records.results))
  end

  return records
end
