-- Gives a worker up to `room` jobs: the one that its BRPOPLPUSH just moved to `run`, retries that
-- are due, then fresh jobs. Returns the time, the length of `queue`, whether fresh jobs may be
-- taken, and the jobs.
-- ARGV: worker, room, whether to leave other workers their share; if the call was sent right behind a
-- pop, the time before which that cannot have timed out, or else ""; optionally the popped job.

local worker, room, share, popped = ARGV[2], tonumber(ARGV[3]), ARGV[4] == '1', ARGV[6]
local pop_ends = tonumber(ARGV[5])
local OWNED = owned_key(worker)
local MOST_DELAYED = 2000 -- or an outage of the sites would drain the whole backlog into `run`

local reply, fields, tickets = {NOW, 0, 0}, {}, {}

local function assign(record)
  change(record, 'Scheduled')
  record.worker, record.started = worker, NOW
  local ticket = ticket_for(record)
  tickets[#tickets + 1] = ticket
  fields[#fields + 1] = ticket
  fields[#fields + 1] = publish(record)
  describe(reply, ticket, record)
end

local function assign_parked(ticket)
  local record = active_record(ticket)
  call('HDEL', ACTIVE, ticket)
  assign(record)
end

-- A reset or a sweep may have moved the popped job on since.
local function still_unrecorded(job)
  local pattern, records, cursor = digest(job) .. ':*', 0, '0'
  repeat
    local page = call('HSCAN', ACTIVE, cursor, 'MATCH', pattern, 'COUNT', 10000)
    cursor, records = page[1], records + #page[2] / 2
  until cursor == '0'
  return call('LPOS', RUN, job, 'RANK', records + 1)
end

-- A pop that ended early has a job. If only one entry of `run` has no record, that is it. Otherwise
-- the worker must read the pop's reply and call again.
if pop_ends then
  if NOW >= pop_ends or call('LLEN', RUN) ~= call('HLEN', ACTIVE) + 1 then return nil end
  popped = call('LINDEX', RUN, 0)
end
local fresh = {popped and still_unrecorded(popped) and popped or nil}
if pop_ends and #fresh == 0 then return nil end

-- Whoever holds a job must be listed, so that a sweep finds it.
call('ZADD', WORKERS, 'NX', NOW, worker)

local suspect = #fresh == 0 and call('EXISTS', OWNED) == 0 and call('RPOP', SUSPECTS)
if suspect then
  assign_parked(suspect)
elseif call('EXISTS', QUEUE, DELAYED) == 0 then
  reply[3] = 1
else
  if room > #fresh then
    local due = call('ZRANGEBYSCORE', DELAYED, '-inf', NOW, 'LIMIT', 0, room - #fresh)
    call_with('ZREM', DELAYED, due)
    for _, ticket in ipairs(due) do assign_parked(ticket) end
  end
  if call('ZCARD', DELAYED) < MOST_DELAYED then
    reply[3] = 1
    local waiting = call('LLEN', QUEUE)
    if share then
      local fair = math.ceil((waiting + call('LLEN', RUN)) / call('ZCARD', WORKERS))
      room = math.min(room, fair - call('SCARD', OWNED))
    end
    for _ = 1, math.min(waiting, room - #tickets - #fresh) do
      fresh[#fresh + 1] = call('RPOPLPUSH', QUEUE, RUN)
    end
  end
end

if #fresh > 0 then
  local id, any_waiting = reserve_ids(#fresh), call('EXISTS', WAITING) == 1
  for i, job in ipairs(fresh) do
    local kept = any_waiting and take_waiting(WAITING, job)
    assign(kept and cjson.decode(kept) or new_record(id + i, job))
  end
end
call_with('HSET', ACTIVE, fields)
call_with('SADD', OWNED, tickets)
reply[2] = call('LLEN', QUEUE)
return reply
