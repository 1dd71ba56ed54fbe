# frozen_string_literal: true

require "active_job"
require "active_support/time"
require "global_id"

GlobalID.app = "shop"
ActiveJob::Base.queue_adapter = :sidekiq
ActiveJob::Base.logger = Logger.new(nil)
# In an application, Sidekiq's Rails engine does this.
ActiveJob::Base.include(Sidekiq::Worker::Options)

Customer = Struct.new(:id) do
  include GlobalID::Identification

  def self.find(id)
    new(Integer(id))
  end
end

class WelcomeJob < ActiveJob::Base
  def perform(*args, **keywords)
    Record.new.perform([args, keywords].inspect)
  end
end

class UrgentWelcomeJob < WelcomeJob
  sidekiq_options priority: 3
end
