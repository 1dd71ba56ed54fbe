// `npm test` must end within twelve minutes on two cores. `npm run test:thorough` runs the same tests with no such limit.
export const IS_THOROUGH = Boolean(process.env.FAIRTURN_TEST_THOROUGH);

/** The smaller size must still be enough to show the fault that the test is for. */
export const sized = (usual, thorough) => (IS_THOROUGH ? thorough : usual);

/** The title and options of a test that has no smaller size. A usual run lists it as skipped. */
export const ifThorough = (title, options) => [
  `${title} [test:thorough]`,
  { ...options, skip: !IS_THOROUGH },
];
