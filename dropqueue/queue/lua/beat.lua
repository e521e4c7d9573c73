-- A worker's heartbeat. Returns the tickets that it owns and the tasks that were asked to stop.
-- ARGV: worker, its concurrency.

call('ZADD', WORKERS, NOW, ARGV[2])
call('HSET', PREFIX .. 'slots', ARGV[2], ARGV[3])
return {call('SMEMBERS', owned_key(ARGV[2])), call('HGETALL', STOPS)}
