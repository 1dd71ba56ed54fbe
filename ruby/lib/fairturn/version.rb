# frozen_string_literal: true

module Fairturn
  VERSION = "0.1.0"
end
