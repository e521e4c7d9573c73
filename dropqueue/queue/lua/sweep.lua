-- Requeues the jobs of silent workers, and strays. Returns how many jobs it moved, and Redis's time.
-- ARGV: the lease and the stray timer in ms, what Redis's clock read a lease ago, the calling worker or "",
-- and whether the reply to its last pop was lost.

local lease, patience, lease_ago = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local caller, lost_pop = ARGV[5], ARGV[6] == '1'
local STRAYS, SAMPLES = PREFIX .. 'strays', PREFIX .. 'pace'
local moved, finished = 0, call('LLEN', DONE)
allow_when_full()

-- A worker that dies, or loses the reply, between its pop and its claim leaves a stray. That can only have
-- happened after its last heartbeat, so strays that were first seen from `ours_since` on may be ours.
local ours_since = lost_pop and tonumber(call('ZSCORE', WORKERS, caller) or 0) or math.huge

-- A step of Redis's clock must kill nobody. `lease_ago` ignores a step forward, and NOW - lease a step back.
local silent = call('ZRANGEBYSCORE', WORKERS, '-inf', math.min(lease_ago, NOW - lease), 'WITHSCORES')
for i = 1, #silent, 2 do
  if silent[i] ~= caller then
    moved = moved + dismiss(silent[i], true)
    ours_since = math.min(ours_since, tonumber(silent[i + 1]))
  end
end
-- After a step back, a dead worker's last heartbeat lies in the future.
for _, worker in ipairs(call('ZRANGEBYSCORE', WORKERS, '(' .. STAMP, '+inf')) do call('ZADD', WORKERS, NOW, worker) end

-- A Bash worker's job looks the same as our stray. If one has finished a job, every stray waits out its timer.
if finished > call('LLEN', RESULTS) then ours_since = math.huge end

local since_sample = NOW - tonumber((call('LINDEX', SAMPLES, 0) or '0'):match('%d+'))
if math.abs(since_sample) >= 900 then
  call('LPUSH', SAMPLES, STAMP .. ' ' .. finished)
  call('LTRIM', SAMPLES, 0, 19)
end

local sightings = {}
for _, job in ipairs(unrecorded()) do
  local seen, done_then = (call('HGET', STRAYS, job) or ''):match('(%d+) (%d+)')
  seen, done_then = tonumber(seen) or NOW, tonumber(done_then) or finished
  -- Sweeps are seconds apart, so a long gap is an outage or a step of the clock. Neither counts.
  if math.abs(since_sample) > 30000 and since_sample ~= NOW then seen = math.min(NOW, seen + since_sample) end
  local overdue = NOW - seen >= patience
  if overdue and finished > done_then and call('LPOS', DONE, job, 'RANK', -1, 'MAXLEN', finished - done_then) then
    seen, done_then, overdue = NOW, finished, false -- it was finished, and this is a later copy of the string
  end
  if overdue or seen >= ours_since then
    call('LREM', RUN, -1, job)
    call('RPUSH', QUEUE, job)
    moved = moved + 1
  else
    append(sightings, job)
    append(sightings, string.format('%.0f %d', seen, done_then))
  end
end
call('DEL', STRAYS)
call_with('HSET', STRAYS, sightings)
return named{moved = moved, now = NOW}
