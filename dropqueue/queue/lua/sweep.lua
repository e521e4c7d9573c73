-- Requeues the jobs of silent workers, and strays. Returns how many jobs it moved.
-- ARGV: lease in ms, or "" to expire nobody; stray timer in ms; the caller, if it lost a pop's reply.

local lease, patience, unlucky = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local STRAYS, PACE = PREFIX .. 'strays', PREFIX .. 'pace'
local moved, finished = 0, call('LLEN', DONE)

-- From this time on, a pop by one of our workers may have gone unanswered.
local doubt = unlucky and tonumber(call('ZSCORE', WORKERS, unlucky) or 0) or math.huge

if lease then
  local silent = call('ZRANGEBYSCORE', WORKERS, '-inf', NOW - lease, 'WITHSCORES')
  for i = 1, #silent, 2 do
    moved = moved + dismiss(silent[i], true)
    doubt = math.min(doubt, tonumber(silent[i + 1]))
  end
end

-- A lost pop and a Bash worker's job look the same. Where no Bash worker has finished anything, a stray
-- that appeared in the time of doubt is ours. Any other waits out the timer.
if not TASKS and finished > call('LLEN', RESULTS) then doubt = math.huge end

local sightings = {}
for _, job in ipairs(unrecorded()) do
  local seen, done_then = (call('HGET', STRAYS, job) or ''):match('(%d+) (%d+)')
  seen, done_then = tonumber(seen) or NOW, tonumber(done_then) or finished
  local overdue = NOW - seen >= patience
  if overdue and finished > done_then and call('LPOS', DONE, job, 'RANK', -1, 'MAXLEN', finished - done_then) then
    seen, done_then, overdue = NOW, finished, false -- this may be a later copy of the same string
  end
  if overdue or seen >= doubt then
    leave_run(job)
    call('RPUSH', QUEUE, job)
    moved = moved + 1
  else
    sightings[#sightings + 1] = job
    sightings[#sightings + 1] = string.format('%.0f %d', seen, done_then)
  end
end
call('DEL', STRAYS)
call_with('HSET', STRAYS, sightings)

-- One sample a second, for the rate.
if NOW - tonumber((call('LINDEX', PACE, 0) or '0'):match('%d+')) >= 900 then
  call('LPUSH', PACE, STAMP .. ' ' .. finished)
  call('LTRIM', PACE, 0, 19)
end
return moved
