# frozen_string_literal: true

require "digest/sha1"
require "set"

module Fairturn
  # One of fairturn's Lua scripts, joined with the parts that it includes.
  class Script
    def initialize(path)
      @source = expand(path, Set.new)
      @digest = Digest::SHA1.hexdigest(@source)
    end

    # `call` is the one way to send a command that the redis and redis-client gems have in common.
    def run(connection, arguments)
      connection.call("EVALSHA", @digest, 0, *arguments)
    rescue => error
      raise unless error.message.start_with?("NOSCRIPT")

      connection.call("EVAL", @source, 0, *arguments)
    end

    private

    def expand(path, included)
      return "" unless included.add?(path)

      source = File.read(File.join(__dir__, "lua", "#{path}.lua"), mode: "rt:UTF-8")
      source.gsub(/^--@include (\S+)\n/) { expand(Regexp.last_match(1), included) }
    end
  end
end
