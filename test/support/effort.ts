// `npm test` must end within twelve minutes on two cores. `npm run test:thorough` runs the same tests with no such limit.
export const IS_THOROUGH = Boolean(process.env.FAIRTURN_TEST_THOROUGH);

/** The smaller size must still be enough to show the fault that the test is for. */
export const sized = (usual, thorough) => (IS_THOROUGH ? thorough : usual);
