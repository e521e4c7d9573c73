-- Moves part of an archived batch into the live one. Returns 1 while more remains.
-- ARGV: batch number, how many jobs.

local number, room = ARGV[2], tonumber(ARGV[3])
if not call('ZSCORE', PREFIX .. 'batches', number) then return 0 end
local queue, done = lists_of(number)
local results, waiting = batch_key(number, 'results'), batch_key(number, 'waiting')
local failed = batch_key(number, 'failed')
call('HSET', META, 'revision', STAMP .. ':' .. clock[2])
call('DEL', PREFIX .. 'pace')

for _ = 1, room do
  local result, job = call('LINDEX', results, 0), call('LMOVE', done, DONE, 'LEFT', 'RIGHT')
  local record = result and result_record(result)
  -- A job that a Bash worker finished has no result.
  if record and (record.job == job or not job) then
    call('LMOVE', results, RESULTS, 'LEFT', 'RIGHT')
    if record.state == 'Failed' then
      call('DECR', failed)
      call('INCR', batch_key(batch, 'failed'))
    end
  elseif not job then
    job = call('RPOPLPUSH', queue, QUEUE)
    if not job then
      call('UNLINK', waiting, failed)
      call('ZREM', PREFIX .. 'batches', number)
      return 0
    end
    local _, member = take_waiting(waiting, job)
    if member then call('ZADD', WAITING, 0, member) end
  end
end
return 1
