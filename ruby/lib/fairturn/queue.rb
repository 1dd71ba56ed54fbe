# frozen_string_literal: true

require "json"
require_relative "store"

module Fairturn
  # The figures of a plain or dynamic queue. Sidekiq::Queue sees only a dynamic queue's inbox.
  class Queue
    attr_reader :name

    def initialize(name = "default")
      @name = name.to_s
    end

    def dynamic?
      state[:dynamic]
    end

    # How many jobs wait, ranked or not.
    def size
      state[:waiting]
    end

    # How many seconds the next job has waited, or 0 if there is none.
    def latency
      since = enqueued_at(state[:head])
      since ? [Time.now.to_f - since, 0].max : 0
    end

    private

    def state
      Store.new(Sidekiq).state(name)
    end

    def enqueued_at(payload)
      fields = payload && JSON.parse(payload)
      time = fields["enqueued_at"] if fields.is_a?(Hash)
      return unless time.is_a?(Numeric)

      # Sidekiq 8 writes milliseconds.
      (time < 1e11) ? time : time / 1000.0
    rescue JSON::ParserError
      nil
    end
  end
end
