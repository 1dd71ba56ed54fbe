const fairturn = require('fairturn');
const testing = require('fairturn/testing');
const scenario = require('./scenario.cjs');

test('real timers', () => scenario(fairturn, testing));

test('fake timers', () => {
  jest.useFakeTimers();
  return scenario(fairturn, testing);
});
