-- Says that a worker is alive, though too busy for its own heartbeat.
-- ARGV: worker.

allow_when_full()
call('ZADD', WORKERS, 'XX', NOW, ARGV[2])
