import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    // Those of an upgrade need the repository's history, so they have a command of their own.
    include: [mode === 'upgrade' ? 'test/upgrade/*.upgrade.ts' : 'test/**/*.test.ts'],
    globalSetup: mode === 'upgrade' ? ['test/upgrade/set-up.mjs'] : ['test/support/shared-servers.mjs'],
    // Tests of the public API import 'fairturn', which is the built package, and Node loads it as users' programs do.
    server: { deps: { external: [/\/dist\//] } },
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 10 } },
    env: {
      FAIRTURN_URL: '',
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    },
  },
}));
