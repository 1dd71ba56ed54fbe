# frozen_string_literal: true

require_relative "lib/fairturn/version"

Gem::Specification.new do |spec|
  spec.name = "fairturn"
  spec.version = Fairturn::VERSION
  spec.summary = "Lets Sidekiq workers serve fairturn's dynamic queues, highest priority first."
  spec.authors = ["The fairturn authors"]
  spec.license = "MIT"
  spec.required_ruby_version = ">= 2.7"

  # lib/fairturn/lua is a link to the scripts that fairturn itself runs. Naming it makes the glob follow it.
  spec.files = Dir.glob(%w[lib/**/*.rb lib/fairturn/lua/**/*.lua README.md LICENSE], base: __dir__)

  spec.add_dependency "sidekiq", ">= 6.4", "< 9"
end
