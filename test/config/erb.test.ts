import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { expandErb } from '../../src/config/erb.ts';

const VARIABLES = { N: '12', WORD: 'mail', BLANK: '', MESSY: ' 1_000.5x', DOLLAR: "$& <%= ENV['N'] %>" };
const expand = (text, variables = VARIABLES) => expandErb(text, variables, 'sidekiq.yml');

const TEMPLATES = [
  "<%= ENV['N'] %>",
  '<%=ENV["WORD"]%>_<%= ENV["N"] %>',
  "<%= ENV['UNSET'] %>",
  "<%= ENV['constructor'] %>",
  "<%= ENV['DOLLAR'] %>",
  "<%= ENV['UNSET'] || 5 %>",
  "<%= ENV['BLANK'] || 5 %>",
  "<%= ENV['BLANK'].presence || 5 %>",
  "<%= ENV['UNSET'].to_i || 5 %>",
  "<%= (ENV['UNSET'] || ENV['N'] || 5).to_i %>",
  "<%= ENV['MESSY'].to_i %> <%= ENV['MESSY'].to_f %> <%= ENV['WORD'].to_i %>",
  "<%= ENV['UNSET']&.to_i || 5 %> <%= ENV['N']&.to_i || 5 %>",
  "<%= ENV.fetch('N') %>",
  "<%= ENV.fetch('UNSET', 'a#b') %>",
  '<%= ENV.fetch("UNSET", nil) %>',
  '<%= ENV.fetch("UNSET") { 1_000 }.to_i %>',
  "<%= ENV.fetch('N') { ENV.fetch('UNSET') } %>",
  "<%= ENV.fetch('UNSET', ENV.fetch('N', 5)).to_i %>",
  "<%= Integer(ENV.fetch('N', 5)) %>",
  "<%= ENV.fetch 'UNSET', 5 %>",
  '<%# a note %>a <%% b',
];

test("gives what Ruby's ERB gives", () => {
  const script = `
    require 'erb'; require 'json'; require 'active_support/core_ext/object/blank'
    puts JSON.parse($stdin.read).map { |template| ERB.new(template).result }.to_json`;
  const env = { ...process.env, ...VARIABLES };
  const inRuby = JSON.parse(execFileSync('ruby', ['-e', script], { input: JSON.stringify(TEMPLATES), env }));
  expect(TEMPLATES.map((template) => [template, expand(template)])).toEqual(
    TEMPLATES.map((template, index) => [template, inRuby[index]]),
  );
});

test('passes over a line that is commented out', () => {
  expect(expand('  # tag: <%= Rails.env %>')).toBe('  # tag: <%= Rails.env %>');
});

test.each([
  ["<% if ENV['N'] %>", 'is ERB that only Ruby can run'],
  ["<%= ENV['N'].to_i * 2 %>", 'is ERB that only Ruby can run'],
  ['<%= "#{ENV[\'N\']}" %>', 'is ERB that only Ruby can run'],
  ['<%= `hostname` %>', 'is ERB that only Ruby can run'],
  ['<%= 010 %>', 'is ERB that only Ruby can run'],
  [`<%= ${'('.repeat(50_000)} %>`, 'is ERB that only Ruby can run'],
  ["<%= ENV['N']", 'is not closed on its line'],
  ["<%= ENV.fetch('UNSET') %>", 'needs the variable "UNSET", which is not set'],
  ["<%= Integer(ENV['WORD']) %>", 'needs a whole number, but got "mail"'],
  ["<%= ENV['LINES'] %>", 'gives several lines'],
])('refuses case %# with its line', (tag, problem) => {
  const expanding = () => expand(`a: 1\nb: ${tag}`, { ...VARIABLES, LINES: 'x\nurl: elsewhere' });
  expect(expanding).toThrow(/^sidekiq\.yml:2: <%/);
  expect(expanding).toThrow(problem);
});
