import type { StandardSchemaV1 } from '@standard-schema/spec';
import { FairturnError } from '../support/errors.ts';
import { activeJobArguments } from './active-job.ts';
import type { Job } from './payload.ts';

/** The input as listings show it. With no definition at hand, several arguments show as their array. */
export function storedInput(job: Job): unknown {
  const spread = job.args.length > 1 || job.fields.fairturn_spread === true;
  return activeJobArguments(job.fields.wrapped, job.args) ?? (spread ? job.args : job.args[0]);
}

/** The input for a handler, before its schema has seen it. */
export function handlerInput(job: Job, spread: boolean): unknown {
  if (spread || job.args.length < 2) {
    return activeJobArguments(job.fields.wrapped, job.args) ?? (spread ? job.args : job.args[0]);
  }
  throw new FairturnError(
    'INVALID_INPUT',
    `${job.name} was given ${job.args.length} arguments, but takes one input. ` +
      'Set spread: true in its definition to receive them as an array.',
  );
}

function outputOf(result: StandardSchemaV1.Result<unknown>, label: string): unknown {
  if (!result.issues) return result.value;
  const problems = result.issues.slice(0, 5).map((issue) => {
    const path = (issue.path ?? []).map((part) => `.${String(typeof part === 'object' ? part.key : part)}`);
    return `input${path.join('')}: ${issue.message}`;
  });
  throw new FairturnError('INVALID_INPUT', `${label} does not fit the job's schema. ${problems.join('; ')}`);
}

/** The schema's output: a promise only if the schema is asynchronous, which spares the others a tick. */
export function validated(schema: StandardSchemaV1, input: unknown, label: string): unknown {
  const result = schema['~standard'].validate(input);
  return 'then' in result
    ? Promise.resolve(result).then((late) => outputOf(late, label))
    : outputOf(result, label);
}
