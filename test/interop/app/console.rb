# frozen_string_literal: true

# Evaluates each line of input, a JSON string of Ruby, and answers with a line of JSON.
require_relative "jobs"

$stdout.sync = true
Sidekiq.logger = Sidekiq::Logger.new($stderr, level: :warn)

$stdin.each_line do |line|
  puts JSON.generate({value: TOPLEVEL_BINDING.eval(JSON.parse(line))})
rescue StandardError, ScriptError => error
  puts JSON.generate({error: error.full_message(highlight: false)})
end
