-- Deletes an archived batch.
-- ARGV: batch number.

if call('ZREM', PREFIX .. 'batches', ARGV[2]) == 0 then return end
call('HSET', META, 'revision', STAMP .. ':' .. clock[2])
for _, name in ipairs({'queue', 'done', 'results', 'waiting', 'failed'}) do
  call('UNLINK', batch_key(ARGV[2], name))
end
