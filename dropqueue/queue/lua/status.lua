-- The live batch at a glance.

local workers = {}
local seen = call('ZRANGE', WORKERS, 0, -1, 'WITHSCORES')
for i = 1, #seen, 2 do
  local slots = call('HGET', PREFIX .. 'slots', seen[i]) or 0
  workers[#workers + 1] = {seen[i], call('SCARD', owned_key(seen[i])), slots, NOW - seen[i + 1]}
end
return {
  batch,
  {call('LLEN', QUEUE), call('LLEN', RUN), call('LLEN', DONE)},
  call('GET', batch_key(batch, 'failed')) or 0,
  call('ZCARD', DELAYED),
  NOW,
  call('LRANGE', PREFIX .. 'pace', 0, -1),
  workers,
}
