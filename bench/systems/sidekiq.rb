# Loaded by Sidekiq itself. It fills the queue, and prints what it saw once the last job has started.
require "json"

COUNT = Integer(ENV.fetch("BENCH_COUNT"))
WARM_UP = 1000

class Bench
  include Sidekiq::Worker
  LOCK = Mutex.new
  SEEN = []
  MARKS = []

  def perform(input)
    LOCK.synchronize do
      SEEN << input["n"]
      next unless [WARM_UP, WARM_UP + COUNT].include?(SEEN.size)

      MARKS << Process.clock_gettime(Process::CLOCK_MONOTONIC)
      next if MARKS.size == 1

      puts JSON.generate(seen: SEEN, seconds: MARKS.last - MARKS.first)
      $stdout.flush
      exit!(0)
    end
  end
end

Sidekiq.logger.level = :error
Redis.silence_deprecations = true
Sidekiq.configure_server do |config|
  config.on(:startup) { Bench.perform_bulk(Array.new(WARM_UP + COUNT) { |n| [{"n" => n, "padding" => "x" * 80}] }) }
end
