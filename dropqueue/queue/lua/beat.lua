-- A worker's heartbeat. Returns the tickets that it owns, but only if it has their number wrong, so that
-- the cost does not grow with the jobs that wait.
-- ARGV: worker, its concurrency, how many jobs it holds, how many of those wait, and then the tickets that
-- have got a slot since its last heartbeat.

local worker = ARGV[2]
allow_when_full()
call('ZADD', WORKERS, NOW, worker)
call('HSET', SLOTS, worker, ARGV[3])
call('HSET', BEATS, worker, cjson.encode({time = NOW, waiting = tonumber(ARGV[5])}))

for i = 6, hooks.runs_at_once and #ARGV or 0 do
  local record = active_record(ARGV[i])
  if record then
    change(record, 'Running')
    call('HSET', ACTIVE, ARGV[i], encode(record))
  end
end

if call('SCARD', owned_key(worker)) ~= tonumber(ARGV[4]) then return call('SMEMBERS', owned_key(worker)) end
