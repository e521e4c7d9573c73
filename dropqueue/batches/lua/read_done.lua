-- A page of a batch's `done` or results, wherever a reset has put them since the snapshot.
-- ARGV: batch number, the snapshot's revision, "done" or "results", first and last position.

if (call('HGET', META, 'revision') or '') ~= ARGV[3] then return redis.error_reply('REFUSED another command changed the batch; try again') end
local _, done = lists_of(ARGV[2])
return call('LRANGE', ARGV[4] == 'done' and done or batch_key(ARGV[2], 'results'), ARGV[5], ARGV[6])
