import { defineConfig } from 'vitest/config';

const COMMON = {
  // Tests of the public API import 'fairturn', which is the built package, and Node loads it as users' programs do.
  server: { deps: { external: [/\/dist\//] } },
  // These only end a hang, so they leave room for a machine that is several times slower.
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 20_000, interval: 20 } },
  env: {
    FAIRTURN_URL: '',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  },
};

/**
 * Most files leave their process as they found it, so one follows another in it, with its modules loaded and warm. These
 * don't, or have mocks that outlast a test, or are too long to come last.
 */
const ISOLATED = [
  'test/{chaos,faults,hosted,testing}/*.test.ts',
  'test/model/{flows,latest-input,sequences}.test.ts',
  'test/{project/doc-examples,web/looks,web/pages,worker/tracing}.test.ts',
];
/** These give Redis's scripts a virtual clock, so they can share a process only with each other. */
const MODEL = ['test/model/{fairness,holds,limits,order,promises}.test.ts'];
const WARM = { isolate: false, restoreMocks: true, unstubEnvs: true };

/** They start in the order of their names, which leaves short files for the end. */
const PROJECTS = [
  { name: 'isolated', include: ISOLATED },
  { name: 'model', include: MODEL, ...WARM },
  {
    name: 'shared',
    include: ['test/**/*.test.ts'],
    exclude: [...ISOLATED, ...MODEL, '**/node_modules'],
    ...WARM,
  },
];

function suite(mode) {
  const env = {
    ...COMMON.env,
    FAIRTURN_TEST_THOROUGH: mode === 'thorough' ? '1' : '',
    // Where a machine sets this, each of a thousand short processes would parse every root certificate.
    NODE_EXTRA_CA_CERTS: '',
  };
  return {
    globalSetup: 'test/support/shared-servers.mjs',
    projects: PROJECTS.map((project) => ({ test: { ...COMMON, env, ...project } })),
  };
}

/** These need the repository's history or a registry, so each has a command of its own. */
const APART = {
  upgrade: { ...COMMON, include: ['test/upgrade/*.upgrade.ts'], globalSetup: 'test/upgrade/set-up.mjs' },
  install: { ...COMMON, include: ['test/package/*.install.ts'] },
};

export default defineConfig(({ mode }) => ({
  // A test spends a third to a half of its time waiting, so two cores need five.
  test: { maxWorkers: 5, ...(APART[mode] ?? suite(mode)) },
}));
