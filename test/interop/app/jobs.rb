# frozen_string_literal: true

# A Sidekiq application that knows nothing of fairturn. Its jobs report to the test through Redis.
require "sidekiq"
require "sidekiq/api"

Redis.silence_deprecations = true
Redis.sadd_returns_boolean = false if Redis.respond_to?(:sadd_returns_boolean=)

class Record
  include Sidekiq::Worker

  def perform(input = nil)
    Sidekiq.redis { |redis| redis.rpush("test:ran", JSON.generate([input])) }
  end
end

# Runs until the test opens its gate.
class Gated < Record
  def perform(input)
    super
    nil until Sidekiq.redis { |redis| redis.blpop("test:gate:#{input}", timeout: 1) }
  end
end

# Records its arguments as Ruby writes them, which shows their types.
class Inspect < Record
  def perform(*args)
    super(args.inspect)
  end
end

class Fail < Inspect
  def perform(*)
    super
    raise ArgumentError, "boom é"
  end
end

class Stubborn < Fail
  sidekiq_options retry: 7
end

class Urgent < Record
  sidekiq_options priority: 3
end
