-- Takes a page from a snapshot's copy of `queue`: each job, then its record or "".
-- ARGV: the prefix of the copies, how many jobs.

local reply, waiting = {}, ARGV[2] .. 'waiting'
local any_waiting = call('EXISTS', waiting) == 1
for _, job in ipairs(call('RPOP', ARGV[2] .. 'queue', ARGV[3]) or {}) do
  reply[#reply + 1] = job
  reply[#reply + 1] = any_waiting and take_waiting(waiting, job) or ''
end
return reply
