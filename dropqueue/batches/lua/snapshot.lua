-- Fixes a batch at one moment, so that a reader sees each job once while workers go on.
-- `done` only grows, so its length is enough; `run` is small, and is returned; `queue` is copied.
-- ARGV: batch number, the prefix for the copies or "" for none.

local number, copy = ARGV[2], ARGV[3]
local queue, done = lists_of(number)
if copy ~= '' then
  for name, key in pairs({queue = queue, waiting = batch_key(number, 'waiting')}) do
    call('COPY', key, copy .. name, 'REPLACE')
    call('EXPIRE', copy .. name, 3600)
  end
end
local live = number == batch
return {
  call('HGET', META, 'revision') or '',
  call('LLEN', done),
  call('LLEN', batch_key(number, 'results')),
  call('LLEN', queue),
  live and call('HVALS', ACTIVE) or {},
  live and unrecorded() or {},
}
